import { request } from 'node:http';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { until } from '../support/commands.js';
import { answerOf, HandMadeLog, mirrorInfo, plainLeaves } from '../support/hand-made-log.js';
import { api, range } from '../support/log-harness.js';
import { call, startWitness } from '../support/servers.js';

const witness = await startWitness(t, { config: { body_bytes: 32 * 1024 * 1024 } });
const refusals = (reason) => api(witness).metric(`anchorlog_refusals_total{reason="${reason}"}`);
const headers = { 'Content-Type': 'application/octet-stream', 'Content-Encoding': 'gzip' };
const zeros = Buffer.alloc(65_535);
const log = await HandMadeLog.followed(
  witness,
  range(512, () => zeros),
);
await log.addCheckpoint(0, 512);

t.test('when stalled uploads fill the memory for bodies, the largest goes, and a log still gets through', async (t) => {
  const start = gzipSync(log.entriesBody(0, 512).subarray(0, 12 * 1024 * 1024), { level: 1 }).subarray(0, -8);
  let cut = 0;
  for (let count = 0; count < 3; count++) {
    const sending = request(`${witness.url}/add-entries`, { method: 'POST', agent: false, headers });
    sending.on('error', () => cut++).write(start);
    t.teardown(() => sending.destroy());
  }
  await until(() => cut > 0, 'a cut');
  const small = await HandMadeLog.followed(witness, plainLeaves(300));
  t.ok(small.cosigned(await small.publish(0, 300), 300));
  t.same([cut, await refusals('body-memory')], [1, 1]);
});

t.test('gzip that expands too far is an interrupted upload, which still gets a package further', async (t) => {
  const upload = (start) =>
    call(`${witness.url}/add-entries`, { headers, body: gzipSync(log.entriesBody(start, 512), { level: 1 }) });
  t.same(answerOf(await upload(0)), mirrorInfo(202, 512, 256));
  t.equal(await refusals('gzip-expansion'), 1);
  t.ok(log.cosigned(await upload(256), 512));
});
