import t from 'tap';
import { pino } from 'pino';
import { parsePolicy } from '../../../dist/proofs/index.js';
import { Publisher } from '../../../dist/src/log/publish/publisher.js';
import { retryAfterMs } from '../../../dist/src/time/retry.js';
import { initWitness } from '../../../dist/witness/folder.js';
import { scratch, until } from '../../support/commands.js';
import { openLog } from '../../support/log-harness.js';
import { makeLog, mockServer, policyText } from '../../support/servers.js';

const made = await makeLog(t);
const listed = await Promise.all(
  ['a', 'b', 'c'].map(async (name) => ({ name, vkey: await initWitness(scratch(), `${name}.example.org`, 'mirror') })),
);

/** A publisher that is offered a new checkpoint every 2 ms. Each witness notes its turns, and fails those it is told to. */
function publishing(t, quorum, intervals, fails = () => false) {
  const policy = parsePolicy(policyText(made, listed, quorum));
  const turns = { a: [], b: [], c: [] };
  const clients = policy.witnesses.map((witness) => ({
    name: witness.name,
    witnesses: [witness],
    async cosign({ size }) {
      const count = turns[witness.name].push({ size, at: performance.now() });
      if (fails(witness.name, count)) throw new Error('down');
      return new Map([[witness, { name: witness.name, keyId: '00000000', bytes: Uint8Array.of(1) }]]);
    },
  }));
  const published = [];
  const stop = new AbortController();
  const publisher = new Publisher({
    policy,
    clients,
    store: { halted: new AbortController().signal },
    publication: { publish: ({ size }) => published.push(size) },
    stored: { size: 0, note: '' },
    heartbeatMs: 5,
    minIntervalsMs: new Map(Object.entries(intervals)),
    logger: pino({ level: 'silent' }),
    stop: stop.signal,
  });
  let size = 0;
  const writing = setInterval(() => publisher.offer({ size: ++size, note: '' }), 2);
  t.teardown(() => {
    clearInterval(writing);
    stop.abort();
    return publisher.idle();
  });
  publisher.start();
  return { turns, published };
}
const pairs = (list) => list.slice(1).map((item, at) => [list[at], item]);

for (const [name, fails] of [
  ['answer', undefined],
  ['fail in turn', (name, count) => (count + Number(name === 'a')) % 2 === 0],
]) {
  t.test(`paced witnesses that ${name} keep their intervals and still make a quorum`, async (t) => {
    const intervals = { a: 37, b: 61 };
    const { turns, published } = publishing(t, 'all', intervals, fails);
    await until(() => new Set(published).size >= 4, 'four publications');
    for (const [name, interval] of Object.entries(intervals)) {
      t.ok(pairs(turns[name]).every(([first, next]) => next.at - first.at >= interval && next.size >= first.size));
    }
  });
}

for (const quorum of ['a', '2', 'all']) {
  t.test(`under the quorum ${quorum}, nobody waits for a witness that has a turn each hour`, async (t) => {
    const { turns, published } = publishing(t, quorum, { c: 3_600_000 });
    await until(() => turns.a.at(-1)?.size > 20 && turns.b.at(-1)?.size > 20, 'the others');
    t.equal(turns.c.length, 1);
    t.equal(published.at(-1) > 0, quorum !== 'all');
  });
}

t.test('Retry-After from a witness is honoured', async (t) => {
  const times = [];
  const url = await mockServer(t, (_request, response) => {
    times.push(performance.now());
    response.writeHead(429, { 'Retry-After': '2' }).end();
  });
  await openLog(t, await makeLog(t), { witnesses: [{ ...listed[0], url }] });
  await until(() => times.length > 1, 'a second attempt');
  t.ok(times[1] - times[0] >= 2000);

  t.strictSame(
    [retryAfterMs(429), retryAfterMs(429, 'soon'), retryAfterMs(503, '7'), retryAfterMs(503), retryAfterMs(500, '7')],
    [1000, 1000, 7000, undefined, undefined],
  );
  t.ok(retryAfterMs(429, new Date(Date.now() + 600_000).toUTCString()) > 500_000);
});

t.test('an interval for a name that the policy lacks stops the start', async (t) => {
  const log = await makeLog(t, { config: { witnesses: { z: { min_interval_seconds: 1 } } } });
  const witnesses = [{ ...listed[0], url: await mockServer(t, (_request, response) => response.end()) }];
  await t.rejects(openLog(t, log, { witnesses }), { code: 'bad-config', message: /names "z".* are: a$/ });
});
