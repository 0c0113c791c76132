import t from 'tap';
import { parsePolicy, verifyInclusionProof } from '../../dist/proofs/index.js';
import { until } from '../support/commands.js';
import { anchor, api, heldPost, isProblem, range, tagOf } from '../support/log-harness.js';
import { keepStore } from '../support/maintenance.js';
import { startStack, whenReady } from '../support/servers.js';

const stack = await startStack(t, { config: { publish_wait_seconds: 60 } });
const { log: server, witness, token } = stack;
const policy = parsePolicy(stack.policy);
const log = api(server, token);
const hasLogged = (pattern) => until(() => server.logs.find(({ msg }) => pattern.test(msg)), pattern.source);

t.test('kill -9 under load keeps what was acknowledged', async (t) => {
  const acknowledged = new Map();
  let sent = 0;
  for (const goal of [100, 300]) {
    const writers = range(8, async () => {
      while (sent < 20_000) {
        const entry = `entry ${sent++}`;
        const answer = await log.add(entry).catch(() => undefined);
        if (!answer) return;
        acknowledged.set(entry, Number(answer.text));
      }
    });
    await until(() => acknowledged.size >= goal);
    await server.stop('SIGKILL');
    await Promise.all(writers);
    await whenReady(await server.start());

    const size = await log.metric('anchorlog_tree_size');
    const { indexes, proof } = (await log.entries([...acknowledged.keys()])).json;
    t.strictSame(indexes, [...acknowledged.values()]);
    t.equal(await log.metric('anchorlog_tree_size'), size, 'none had to be added again');
    t.equal(verifyInclusionProof(proof, policy).checkpoint.size, size);
  }
});

t.test('SIGTERM answers what it took, refuses the rest, and exits 0', async (t) => {
  await witness.stop();
  const size = await log.metric('anchorlog_tree_size');
  const taken = log.anchors(anchor('a', 1));
  await until(async () => (await log.metric('anchorlog_tree_size')) === size + 1);
  await until(async () => (await log.metric('anchorlog_witness_failing{witness="w"}')) === 1);
  t.equal(await log.metric('anchorlog_witness_lag{witness="w"}'), 1);
  const finishLate = await heldPost(`${server.url}/add`, token);

  const ended = server.stop();
  await hasLogged(/^stopping/);
  t.equal(await finishLate('too late'), 503);
  await witness.start();
  t.equal(verifyInclusionProof((await taken).json.proof, policy).index, size);
  t.strictSame(await ended, { code: 0, signal: null, stderr: '' });
});

t.test('a start from a disk that was rolled back signs nothing', async (t) => {
  const putBack = keepStore(server);
  await whenReady(await server.start());
  const [index] = (await log.anchors(anchor('a', 2))).json.indexes;
  await Promise.all([server.stop(), witness.stop()]);
  putBack();

  await server.start();
  isProblem(t, await log.add('fork'), 503, 'not-ready', 'before the witness has answered');
  await witness.start();
  t.match(await hasLogged(/^halted/), { level: 'error', code: 'stale', msg: /old copy/ });
  isProblem(t, await log.add('fork'), 503, 'halted');
  isProblem(t, await log.get(`/v1/status/${tagOf('a')}`), 503, 'halted');
  isProblem(t, await log.get('/readyz'), 503, 'halted');
  t.equal((await log.get('/healthz')).status, 200);
  t.equal(await log.metric('anchorlog_tree_size'), index);
});
