import t from 'tap';
import { BatchPauses } from '../../../dist/src/log/fairness/batch-pauses.js';
import { api, isProblem, openLog, range } from '../../support/log-harness.js';
import { makeLog, makeToken } from '../../support/servers.js';

const MIB = 1024 * 1024;

t.test('a pause follows only a very large batch, and only while another tenant writes', async (t) => {
  let now = 0;
  const pauses = new BatchPauses(() => now);
  pauses.noteSmallWrite('quiet');
  pauses.noteBatch('busy', MIB, 1000);
  t.equal(pauses.remainingMs('busy', MIB), 0, 'an ordinary batch');

  pauses.noteBatch('busy', 16 * MIB, 240);
  t.equal(pauses.remainingMs('busy', MIB), 42_400);
  t.equal(pauses.remainingMs('busy', 128 * 1024), 0, 'a short body never waits');
  t.equal(pauses.remainingMs('quiet', MIB), 0, 'nor does another tenant');
  now = 4000;
  pauses.noteSmallWrite('busy');
  t.equal(pauses.remainingMs('busy', MIB), 38_400, "its own small writes do not hide the other's");
  now = 5000;
  t.equal(pauses.remainingMs('busy', MIB), 0, 'the other has stopped');
});

t.test('a batch that would wait long is refused with the time left, and small writes go on', async (t) => {
  const server = await openLog(t, await makeLog(t));
  const other = api(server, await makeToken(server, 'other'));
  const batch = (name) => range(150, (at) => `${name} ${at} `.padEnd(50_000));
  t.equal((await server.entries(batch('first'))).status, 200);
  t.equal((await other.add('x')).status, 200);
  const refused = await server.entries(batch('second').slice(0, 5));
  isProblem(t, refused, 429, 'tenant-busy');
  t.match(refused.json.detail, /while other tenants write, a pause follows .* \d+ s left/);
  t.ok(Number(refused.headers.get('retry-after')) > 5);
  t.equal((await server.add('y')).status, 200);
});
