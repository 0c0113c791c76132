// `node test/stored/freeze-running.js NAME` saves a log and a witness with work under way, once on Level and once on
// PostgreSQL: recorders' folders with reasoning, an approval and a queued call. Its keys guard nothing.
import { execFileSync } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parsePolicy, Recorder } from '../../dist/src/index.js';
import { scratch, until } from '../support/commands.js';
import { entry, member } from '../support/hosted.js';
import { startPostgres } from '../support/postgres.js';
import { AGENT, PRINCIPAL } from '../support/recorders.js';
import { startStack } from '../support/servers.js';
import { pack } from './pack.js';

const [name] = process.argv.slice(2);
if (!name) throw new Error('give a name, such as that of the release');

const DAY = 86_400_000;
const thought = (thinking) => ({ type: 'message', role: 'assistant', content: [{ type: 'thinking', thinking }] });

async function freeze(t, engine) {
  const postgres = engine === 'postgres' ? await startPostgres(t) : undefined;
  const database = postgres?.url;
  const { log, witness, policy } = await startStack(t, { database, witnesses: [{ database }] });
  const folder = scratch();
  const user = await member(log);
  writeFileSync(join(folder, 'token'), user.token);
  writeFileSync(join(folder, 'policy'), policy);
  await user.appendNhe('thoughts', [entry({ content: 'kept' }), entry({ content: 'erased' })]);
  await user.redact('thoughts', 2);

  const recorders = [];
  for (const chain of ['local', 'hosted']) {
    const recorder = await Recorder.open({
      ...{ file: join(folder, `chains/${chain}.jsonl`), chain, profile: 'nhe-1', actor: AGENT, onBehalfOf: PRINCIPAL },
      log: { url: log.url, token: user.token, policy: parsePolicy(policy), hosted: chain === 'hosted' },
    });
    await recorder.reasoning(thought('sent thought'));
    const pay = recorder.guard({ name: 'pay', consequence: 'transfer' }, async () => 'paid');
    const approve = () => pay.approve({}, { by: PRINCIPAL, expiresAt: new Date(Date.now() + DAY) });
    const approvals = { used: await approve(), unused: await approve() };
    await pay({}, { approval: approvals.used });
    writeFileSync(join(folder, `${chain}.json`), JSON.stringify({ ...approvals, time: Date.now() }));
    await recorder.reconcile();
    recorders.push(recorder);
  }
  await log.stop();
  await witness.stop();
  for (const recorder of recorders) {
    await recorder.reasoning(thought('unsent thought'));
    const save = recorder.guard(
      { name: 'save', consequence: 'write', onFailure: { mode: 'queue', leaseMs: DAY } },
      () => {},
    );
    save({ text: 'queued' }).catch(() => {});
    await until(() => recorder.status().queue.length === 1, 'the queued call');
    await recorder.close();
  }

  for (const [place, server] of Object.entries({ log, witness }))
    cpSync(server.folder, join(folder, place), { recursive: true });
  if (postgres) {
    const dump = execFileSync(join(process.env.ANCHORLOG_TEST_POSTGRES, 'pg_dump'), ['--inserts', '-O', database]);
    // Lines that start with a backslash are for psql, and differ between its versions.
    writeFileSync(join(folder, 'database.sql'), dump.toString().replace(/^\\.*\n/gm, ''));
  }
  writeFileSync(join(import.meta.dirname, `running/${name}-${engine}.json.gz`), pack(folder), { flag: 'wx' });
}

const teardowns = [];
try {
  for (const engine of ['level', 'postgres']) await freeze({ teardown: (end) => teardowns.push(end) }, engine);
} finally {
  await Promise.all(teardowns.map((end) => end()));
}
