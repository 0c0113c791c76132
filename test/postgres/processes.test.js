import { createReadStream, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Client, mirrorUrl, parsePolicy, RecordsClient, verifyChain } from '../../dist/src/index.js';
import { whenCopied } from '../support/bucket.js';
import { anchorlog, output, scratch, until, WITNESS, witnessCommand } from '../support/commands.js';
import { event, member } from '../support/hosted.js';
import { anchor, api, isProblem, range, tagOf } from '../support/log-harness.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';
import { NO_S3, startS3 } from '../support/s3.js';
import { confirmTokens, call, mockServer, policyText, startStack, twinOf, whenReady } from '../support/servers.js';

/** Minutes of them. It only keeps a broken test from hanging. */
const MAX_ATTEMPTS = 3000;

const said = (server, words) => server.logs.some(({ msg }) => msg.includes(words));
const sizeAt = async ({ url }) => Number((await call(`${url}/checkpoint`)).text.split('\n')[1]);

async function twoLogs(t, postgres, options) {
  const stack = await startStack(t, { database: postgres.url, ...options });
  const twin = await twinOf(t, stack.log).start();
  await whenReady(twin);
  return { ...stack, logs: [stack.log, twin] };
}

/** Tries each process in turn until one gives a receipt. Only an outage may keep it away. */
async function somewhere(logs, first, send) {
  for (let turn = first; turn < MAX_ATTEMPTS; turn++) {
    const receipt = await send(logs[turn % logs.length]).catch(async (error) => {
      if (error.code !== 'unreachable' && (error.status !== 503 || error.code === 'halted')) throw error;
      await new Promise((resolve) => setTimeout(resolve, 50));
    });
    if (receipt?.published) return receipt;
  }
  throw new Error('no process gave a receipt');
}

t.test('several processes on one database', needsPostgres, async (t) => {
  const postgres = await startPostgres(t);

  await t.test('append to the same chains while one is killed and the database restarts', async (t) => {
    const s3 = NO_S3 ? undefined : await startS3(t);
    const { logs, witness, policy: text, env } = await twoLogs(t, postgres, { config: { bucket: s3?.config } });
    const [policy, { token }] = [parsePolicy(text), await member(logs[0])];
    const chains = ['a', 'b'];
    const acknowledged = [];
    let [isOver, highest] = [false, 0];
    const writers = range(8, async (writer) => {
      for (let turn = 0; !isOver; turn++) {
        const [chain, idempotencyKey] = [chains[turn % 2], `${writer}/${turn}`];
        const { records } = await somewhere(logs, writer, ({ url }) =>
          new RecordsClient({ url, token, policy, retries: 0 }).append(chain, event({ task_id: idempotencyKey }), {
            idempotencyKey,
          }),
        );
        acknowledged.push(records[0]);
      }
    });
    async function progress() {
      const goal = acknowledged.length + 30;
      await Promise.race([until(() => acknowledged.length >= goal, 'appends'), ...writers]);
      for (const log of logs.filter(({ isDead }) => !isDead)) {
        const size = await sizeAt(log);
        t.ok(size >= highest, 'the published checkpoint never goes back');
        highest = size;
      }
    }

    await progress();
    t.same(
      logs.map((log) => said(log, 'now publishes')),
      [true, false],
    );
    await Object.assign(logs[0], { isDead: true }).stop('SIGKILL');
    await progress();
    await postgres.stop();
    const refused = await api(logs[1], token).anchors(anchor('c', 1));
    isProblem(t, refused, 503, 'store-away');
    t.equal(refused.headers.get('Retry-After'), '1');
    t.same([(await call(`${logs[1].url}/readyz`)).status, (await call(`${logs[1].url}/healthz`)).status], [503, 200]);
    await postgres.start();
    await progress();
    await whenReady(await Object.assign(logs[0], { isDead: false }).start());
    await progress();
    process.kill(logs[1].pid, 'SIGSTOP');
    await somewhere([logs[0]], 0, ({ url }) => new RecordsClient({ url, token, policy }).append('c', event()));
    process.kill(logs[1].pid, 'SIGCONT');
    await progress();
    isOver = true;
    await Promise.all(writers);

    const reader = await member(logs[0]);
    const stored = [];
    for (const chain of chains) {
      const file = join(scratch(), chain);
      writeFileSync(file, (await reader.read(chain)).text);
      stored.push(...(await reader.records(chain)));
      const report = await verifyChain(createReadStream(file), { policy, tenant: 'acme', chain });
      t.match(report, { verdict: 'verified', answered: [logs[0].origin, 'w'] }, chain);
    }
    const hashes = (records) => records.map(({ hash }) => hash).sort();
    t.same(hashes(stored), hashes(acknowledged), 'each acknowledged record is there, once');
    t.equal(await output(witnessCommand(['evidence', witness.folder, '--json'])), '[]');

    await t.test('the bucket has all of it', { skip: NO_S3 }, async (t) => {
      const size = await sizeAt(logs[0]);
      await whenCopied(s3.url, size);
      t.match(await output(anchorlog(['fsck', s3.url], { env })), new RegExp(`^sound.* ${size} leaves`));
    });

    t.match(await anchorlog(['fsck', logs[0].folder]), { code: 2, stderr: /locked/ });
    for (const log of logs) t.match([(await log.stop()).code, said(log, 'halted')], [0, false]);
    t.match(await output(anchorlog(['fsck', logs[1].folder])), /^sound/);
  });

  await t.test('agree at once on tokens, anchors and entries', async (t) => {
    const { logs, token } = await twoLogs(t, postgres, { witnesses: [] });
    const [one, other] = logs.map((log) => api(log, token));
    for (let length = 1; length <= 6; length++) {
      const after = length === 1 ? null : { length: length - 1, head: anchor('a', length - 1).head };
      t.equal((await [one, other][length % 2].anchors(anchor('a', length, { after }))).status, 200);
    }
    const rivals = await Promise.all(
      [one, other].map((log, at) => log.anchors(anchor('a', 7, { head: `${at}`.repeat(64) }))),
    );
    t.same(rivals.map(({ status }) => status).sort(), [200, 409]);
    const batch = range(600, String);
    const [first, second] = await Promise.all([one.entries(batch), other.entries(batch)]);
    t.same(first.json.indexes, second.json.indexes);
    t.same([await one.size(), await other.size()], [607, 607]);

    const made = await member(logs[0]);
    t.equal((await api(logs[1], made.token).anchors(anchor('b', 1))).status, 200);
    await call(`${logs[0].url}/v1/tokens/${made.id}`, { method: 'DELETE', token: logs[0].operatorToken });
    isProblem(t, await api(logs[1], made.token).anchors(anchor('b', 2)), 401, 'bad-token');
  });

  await t.test('of one witness take turns behind a load balancer', async (t) => {
    const stack = await startStack(t, { witnesses: [{ database: postgres.url }] });
    const { log, witness, token } = stack;
    const witnesses = [witness, await twinOf(t, witness, WITNESS).start()];
    let turn = 0;
    const url = await mockServer(t, async (request, response, body) => {
      const { status, bytes } = await call(witnesses[turn++ % 3 ? 0 : 1].url + request.url, { body });
      response.writeHead(status).end(bytes);
    });
    await log.stop();
    writeFileSync(join(log.folder, 'policy'), policyText(log, [{ ...witness, url }]));
    await whenReady(await log.start());

    const client = new Client({ url: log.url, token, policy: parsePolicy(stack.policy) });
    for (let length = 1; length <= 6; length++) {
      const heads = range(100, (chain) => anchor(`c${chain}`, length));
      const after = length === 1 ? null : anchor('', length - 1);
      t.ok((await client.anchor(heads.map((head) => ({ ...head, after })))).published);
      for (const one of witnesses) {
        const { json } = await call(`${mirrorUrl(one.url, log.origin)}v1/status/${tagOf('c7')}`);
        t.match(json.proof, `index ${100 * length - 93}\n`);
      }
    }
    for (const one of witnesses) await one.stop();
    t.match(await output(witnessCommand(['fsck', witness.folder])), /^sound.*600 leaves/);
  });

  await t.test('hand the publishing on if the one that does it is cut off from the witness', async (t) => {
    const { log, witness, token, policy } = await startStack(t, { database: postgres.url });
    const twin = twinOf(t, log);
    await log.stop();
    const broken = await mockServer(t, (_request, response) => response.writeHead(502).end());
    writeFileSync(join(log.folder, 'policy'), policy.replace(witness.url, broken));
    await log.start();
    await until(() => said(log, 'now publishes'), 'the lease');
    const schema = JSON.parse(readFileSync(join(log.folder, 'database.json'))).url.split('=')[1];
    const lease = `SELECT encode(value, 'escape') FROM ${schema}.entries WHERE key = 'lease'`;
    await until(async () => (await postgres.sql(lease)).includes('"holder":null'), 'it to give the lease up');
    t.equal(await api(log).metric('anchorlog_witness_failing{witness="w"}'), 1, 'alone, it goes on reporting');
    await whenReady(await twin.start());
    t.equal((await api(twin, token).anchors(anchor('a', 1))).status, 200);
  });

  await t.test('sign nothing after a failover to a replica that lags, until it is recovered', async (t) => {
    const { logs, witness, token } = await twoLogs(t, postgres);
    const [informed, uninformed] = logs;
    await api(informed, token).anchors(anchor('a', 1));
    await sizeAt(uninformed);
    // It sleeps through the writes that are lost, so only the witness can tell it.
    process.kill(uninformed.pid, 'SIGSTOP');
    await postgres.backUp('replica');
    t.equal((await api(informed, token).anchors(anchor('a', 2))).status, 200);
    await informed.stop('SIGKILL');
    await postgres.stop();
    postgres.data = 'replica';
    await postgres.start();
    process.kill(uninformed.pid, 'SIGCONT');

    const fork = () => api(uninformed, token).anchors(anchor('fork', 1), '?wait=stored');
    const statuses = new Set();
    await until(async () => {
      const { status, json } = await fork();
      return statuses.add(status) && json.code === 'halted';
    }, 'the halt');
    t.same([...statuses], [503]);
    t.ok(said(uninformed, 'has seen size 2'));
    await uninformed.stop();

    t.match(await output(anchorlog(['recover', uninformed.folder, '--from', witness.url])), /Recovered 1 leaf;/);
    await whenReady(await uninformed.start());
    isProblem(t, await fork(), 401, 'unconfirmed-token');
    await confirmTokens(uninformed);
    t.match((await api(uninformed, token).anchors(anchor('a', 3))).json, { indexes: [2] });
    t.equal(await output(witnessCommand(['evidence', witness.folder, '--json'])), '[]');
  });

  await t.test('of a witness all stop if one knows that the database went back', async (t) => {
    const { log, witness, token } = await startStack(t, { witnesses: [{ database: postgres.url }] });
    const uninformed = await twinOf(t, witness, WITNESS).start();
    await postgres.backUp('second');
    // Not in the middle of a turn, which it takes only at its start.
    process.kill(uninformed.pid, 'SIGSTOP');
    t.equal((await api(log, token).anchors(anchor('a', 1))).status, 200);
    await postgres.stop();
    postgres.data = 'second';
    await postgres.start();
    await until(() => said(witness, 'halted'), 'the informed one');
    process.kill(uninformed.pid, 'SIGCONT');

    const statuses = new Set();
    await until(async () => {
      const { status, json } = await call(`${mirrorUrl(uninformed.url, log.origin)}v1/status/${tagOf('a')}`);
      return statuses.add(status) && json.code === 'halted';
    }, 'the other');
    t.same([...statuses], [503]);
    await witness.stop();
    await t.rejects(witness.start(), /must never go back/);
  });
});
