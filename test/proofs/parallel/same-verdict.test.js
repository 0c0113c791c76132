import assert from 'node:assert/strict';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { auditWith } from '../../../dist/proofs/audit.js';
import { DESCRIPTION_FORMAT } from '../../../dist/proofs/formats/description.js';
import { prepareChunk } from '../../../dist/proofs/parallel/prepare.js';
import { ReadAhead } from '../../../dist/proofs/parallel/read-ahead.js';
import { verifyWith } from '../../../dist/proofs/verify.js';
import { WorkerPool } from '../../../dist/src/auditor/worker-pool.js';
import { checkWithNode } from '../../../dist/src/crypto/ed25519.js';
import { fullOnly, sized } from '../../runner/modes.js';
import { Random } from '../../support/random.js';
import { collector, POLICIES } from '../verdict/servers.js';
import { server } from '../verdict/tenant.js';
import { KINDS, spoiltFiles, TENANT_KEY } from './cases.js';

const SEEDS = Number(process.env.ANCHORLOG_PARSER_RUNS ?? sized(t, 'most seeds', { short: 60, full: 1200 }));
const COLLECT = collector({
  a: server(
    'a',
    KINDS.flatMap(({ leaves }) => leaves),
    { time: 2000 },
  ),
});
const OPTIONS = { tenant: 'acme', tenantKey: TENANT_KEY };
const FORMATS = KINDS.flatMap(({ format }) => format ?? []);
t.capture(Date, 'now', () => 2_000_000);

const outcomeOf = (check) => check.catch(({ name, code, message }) => ({ name, code, message }));

function verifyCase(seed, workers) {
  const random = new Random(seed);
  const kind = KINDS[seed % KINDS.length];
  const files = spoiltFiles(kind, random).map((file) => ({ ...file, bytes: file.open() }));
  // With no policy, the first record chooses the profile.
  const policy = random.chance(0.85) ? POLICIES.a : undefined;
  const options = { ...OPTIONS, policy, chain: kind.chain, format: kind.format };
  const input = files.length === 1 ? files[0] : { files };
  return outcomeOf(verifyWith(COLLECT, input, options, { signatureCheck: checkWithNode, workers }));
}

function auditCase(seed, workers) {
  const random = new Random(seed);
  const files = KINDS.flatMap((kind) => spoiltFiles(kind, random)).map(({ name, ...file }) => ({
    ...file,
    path: name,
  }));
  const options = { ...OPTIONS, policy: POLICIES.a, format: FORMATS, signatureCheck: checkWithNode, workers };
  return outcomeOf(auditWith(COLLECT, { files }, options));
}

/** Workers on this thread, which refuse some chunks and answer out of order. */
function unevenWorkers(seed, prepare = prepareChunk) {
  const random = new Random(-seed);
  return {
    bytesAhead: random.pick([0, 1000, 4000, Infinity]),
    offer(task, chunk) {
      if (random.chance(0.15)) return undefined;
      const prepared = structuredClone(prepare(structuredClone(task), Buffer.from(chunk)));
      return random.chance(0.5) ? nextTurn(prepared) : Promise.resolve(prepared);
    },
  };
}

/** Counts, by profile, the results that readers took. Equal reports would prove nothing if they took none. */
function countResults(t) {
  const [counts, { start }] = [{}, ReadAhead.prototype];
  ReadAhead.prototype.start = function (task) {
    const find = start.call(this, task);
    return (line) => {
      const result = find(line);
      if (result) counts[task.profile] = (counts[task.profile] ?? 0) + 1;
      return result;
    };
  };
  t.teardown(() => (ReadAhead.prototype.start = start));
  return counts;
}

const alone = [];

/** Throws at the first seed whose report or error differs from that of one thread. */
async function compare(seeds, workersFor) {
  for (let seed = 0; seed < seeds; seed++) {
    alone[seed] ??= await verifyCase(seed);
    assert.deepEqual(await verifyCase(seed, workersFor(seed)), alone[seed], `seed ${seed} differs`);
  }
}

t.test('a chain gets the same report, or the same error, with workers as without', async (t) => {
  const counts = countResults(t);
  await compare(SEEDS, unevenWorkers);
  t.equal(Object.values(counts).filter((count) => count > SEEDS / 3).length, 5, 'each profile used their results');
});

t.test('those cases have every outcome', fullOnly, async (t) => {
  const seen = new Set(alone.map(({ code, reason }) => code ?? reason ?? 'verified'));
  const wanted = [
    'verified',
    'schema',
    'digest-mismatch',
    'link-mismatch',
    'sequence-mismatch',
    'replaced',
    'truncated',
    'unreadable',
  ];
  t.strictSame(
    wanted.filter((one) => !seen.has(one)),
    [],
  );
  const verified = alone.flatMap(({ verdict, chain }) => (verdict === 'verified' ? chain : []));
  t.equal(new Set(verified).size, KINDS.length, 'each kind of chain can verify');
});

t.test('so does a folder, whose chains share the workers', async (t) => {
  const counts = countResults(t);
  for (let seed = 0; seed < SEEDS / 40; seed++)
    assert.deepEqual(await auditCase(seed, unevenWorkers(seed)), await auditCase(seed), `seed ${seed} differs`);
  t.equal(Object.keys(counts).length, 5);
});

t.test('and so they do with real threads', async (t) => {
  const counts = countResults(t);
  const pool = new WorkerPool(2, { total: 0, chunk: 0 });
  t.teardown(() => pool.close());
  while (!pool.offer({ profile: 'json' }, Buffer.from('\n'))) await sleep(10);
  await compare(SEEDS / 4, () => pool);
  assert.deepEqual(await auditCase(1, pool), await auditCase(1));
  t.equal(Object.keys(counts).length, 5);
});

t.test('a result is found only for the very bytes that it was made from', async (t) => {
  const offer = async () => ({ starts: [2], ends: [6], results: ['digest'] });
  const readAhead = new ReadAhead({ bytesAhead: 0, offer });
  const find = readAhead.start({ profile: 'any' });
  const { value: chunk } = await readAhead.through([Buffer.alloc(8)]).next();
  const lines = [
    Buffer.alloc(8).subarray(2, 6),
    ...[
      [1, 6],
      [2, 5],
      [2, 7],
      [2, 6],
    ].map((range) => chunk.subarray(...range)),
  ];
  t.strictSame(lines.map(find), [undefined, undefined, undefined, undefined, 'digest']);
});

t.test('chunks of one size keep their bytes while the read-ahead grows, as it does when a thread starts', async (t) => {
  let offered = 0;
  const workers = { bytesAhead: 0, offer: () => void (workers.bytesAhead = ++offered < 3 ? 0 : 4) };
  const readAhead = new ReadAhead(workers);
  readAhead.start({ profile: 'any' });
  let read = '';
  for await (const chunk of readAhead.through([...'abcdefghijkl'].map((letter) => Buffer.from(letter)))) read += chunk;
  t.equal(read, 'abcdefghijkl');
});

t.test('a worker does not hash a link that cannot be one, since a description may repeat it', async (t) => {
  const description = JSON.stringify({ format: DESCRIPTION_FORMAT, link: 'p', genesis: null, prefix: '{link}{link}' });
  const chunk = Buffer.from([129, 128].map((length) => `{"p":"${'0'.repeat(length)}"}\n`).join(''));
  t.strictSame(prepareChunk({ profile: 'any', description }, chunk).starts, [138]);
});

const changing = (change) => (task, chunk) => {
  const prepared = prepareChunk(task, chunk);
  return { ...prepared, results: change(prepared.results) };
};

const SABOTAGES = {
  'gives each line the result of another': changing((results) => results.toReversed()),
  'forgets which numbers are exact': changing((results) =>
    results.map((result) => (Array.isArray(result) ? result.with(2, false) : result)),
  ),
  'overlooks a duplicate key': (task, chunk) => {
    const text = chunk.toString('latin1').replace(/("\w+":("[^"]*"|\d+),)\1/g, (both, one) => one.padEnd(both.length));
    return prepareChunk(task, Buffer.from(text, 'latin1'));
  },
};

for (const [fault, prepare] of Object.entries(SABOTAGES)) {
  t.test(`the comparison notices a worker that ${fault}`, fullOnly, async (t) => {
    await t.rejects(
      compare(2000, (seed) => unevenWorkers(seed, prepare)),
      /seed \d+ differs/,
    );
  });
}

t.test('a worker that fails gives an error, and never a verdict on the file', async (t) => {
  const failing = { bytesAhead: 0, offer: () => Promise.reject(new Error('it died')) };
  t.match(await verifyCase(0, failing), { message: 'it died' });
  t.match(await auditCase(0, failing), { message: 'it died' });
});
