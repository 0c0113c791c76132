// What freeze-running.js saved opens in this release, and the work that was under way goes on.
import { createReadStream, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import t from 'tap';
import { parsePolicy, Recorder, verifyChain } from '../../dist/src/index.js';
import { ANCHORLOG, anchorlog, output, scratch, serve, until, WITNESS, witnessCommand } from '../support/commands.js';
import { parseLines } from '../support/hosted.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';
import { AGENT, PRINCIPAL, spy } from '../support/recorders.js';
import { call, whenReady } from '../support/servers.js';
import { unpack } from './pack.js';

const frozen = readdirSync(join(import.meta.dirname, 'running'));
t.ok(frozen.length > 0);

for (const name of frozen) {
  const isPostgres = name.includes('postgres');
  t.test(name, isPostgres ? needsPostgres : {}, async (t) => {
    const folder = scratch();
    unpack(readFileSync(join(import.meta.dirname, 'running', name)), folder);
    const read = (path) => readFileSync(join(folder, path), 'utf8');
    const edit = (path, ...change) => writeFileSync(join(folder, path), read(path).replace(...change));
    if (isPostgres) {
      const { url, port } = await startPostgres(t);
      const client = new pg.Client(url);
      await client.connect();
      await client.query(read('database.sql')).finally(() => client.end());
      for (const server of ['log', 'witness']) edit(`${server}/database.json`, /:\d+\//, `:${port}/`);
    }
    t.match(await output(anchorlog(['fsck', join(folder, 'log')])), /^sound/);
    t.match(await output(witnessCommand(['fsck', join(folder, 'witness')])), /^sound/);

    const point = (path, kind, { url }) => edit(path, new RegExp(`^(${kind} .*)http.*$`, 'm'), `$1${url}`);
    const witness = await serve(t, WITNESS, join(folder, 'witness'));
    for (const path of ['policy', 'log/policy']) point(path, 'witness', witness);
    const log = await serve(t, ANCHORLOG, join(folder, 'log'));
    point('policy', 'log', log);
    await whenReady(log);
    const [token, policy] = [read('token'), parsePolicy(read('policy'))];
    const ask = (path, json) => call(`${log.url}/v1/chains/${path}`, { token, json });
    const content = (chain, position) => ask(`${chain}/records/${position}/content`);
    t.match([await content('thoughts', 1), await content('thoughts', 2)], [{ text: 'kept' }, { status: 410 }]);
    t.match((await ask('thoughts/records/1/redact', { reason: 'asked' })).json, { erased: ['content'], purged: true });

    const realNow = Date.now;
    t.teardown(() => (Date.now = realNow));
    for (const chain of ['local', 'hosted']) {
      const { used, unused, time } = JSON.parse(read(`${chain}.json`));
      // The approvals and the lease last a day, so the recorder runs an hour after the set was made.
      const shift = time + 3_600_000 - realNow();
      Date.now = () => realNow() + shift;
      const [path, tool] = [`chains/${chain}.jsonl`, spy()];
      const before = read(path);
      const open = () =>
        Recorder.open({
          ...{ file: join(folder, path), chain, profile: 'nhe-1', actor: AGENT, onBehalfOf: PRINCIPAL },
          log: { url: log.url, token, policy, hosted: chain === 'hosted' },
        });
      await (await open()).close();
      const recorder = await open();
      recorder.guard({ name: 'save', consequence: 'write', onFailure: { mode: 'queue', leaseMs: 86_400_000 } }, tool);
      await until(() => tool.calls.length > 0, 'the queued call');
      const pay = recorder.guard({ name: 'pay', consequence: 'transfer' }, tool);
      await t.rejects(pay({}, { approval: used }), { code: 'approval-invalid' });
      await pay({}, { approval: unused });
      await recorder.close();
      Date.now = realNow;
      t.strictSame(tool.calls, [{ text: 'queued' }, {}], chain);
      t.ok(read(path).startsWith(`${before}{`));
      const report = await verifyChain(createReadStream(join(folder, path)), { policy, tenant: 'acme', chain });
      t.equal(report.verdict, 'verified');
    }

    const thoughts = [/"sent thought"/, /"unsent thought"/];
    const positions = parseLines(read('chains/hosted.jsonl')).flatMap(({ capture_mode }, slot) =>
      capture_mode === 'reasoning' ? slot + 1 : [],
    );
    t.match(await Promise.all(positions.map(async (at) => (await content('hosted', at)).text)), thoughts);
    t.match(read('chains/local.jsonl.recorder/reasoning.jsonl').replaceAll('\\', '').split('\n'), thoughts);
    for (const file of ['reasoning', 'actions'])
      t.notMatch(read(`chains/hosted.jsonl.recorder/${file}.jsonl`), /"text"/, `the hosted ${file} are gone`);
    await log.stop();
    t.match(await output(anchorlog(['fsck', join(folder, 'log')])), /^sound/);
  });
}
