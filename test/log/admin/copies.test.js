import { cpSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { refuses } from '../../support/cli.js';
import { anchorlog, output, scratch, until, witnessCommand } from '../../support/commands.js';
import { member } from '../../support/hosted.js';
import { api, isProblem } from '../../support/log-harness.js';
import { keepStore } from '../../support/maintenance.js';
import { call, mockServer, startStack, whenReady } from '../../support/servers.js';

const serveOnce = (command, { folder }) => command(['serve', folder, '--listen', '127.0.0.1:0']);
const asOperator = (log, ...args) =>
  anchorlog(['token', ...args], { env: { ANCHORLOG_URL: log.url, ANCHORLOG_TOKEN: log.operatorToken } });

t.test('a witness signs nothing from a copy until its operator says once that it is the latest', async (t) => {
  const { log, witness, token } = await startStack(t);
  await api(log, token).entries(['one']);
  await witness.stop();
  t.match(await output(witnessCommand(['confirm-copy', witness.folder])), /this is no copy/);
  renameSync(witness.folder, `${witness.folder}.renamed`);
  renameSync(`${witness.folder}.renamed`, witness.folder);
  await (await witness.start()).stop();

  keepStore(witness)({ asCopy: true });
  const asks = /the store is a copy.*"anchorlog-witness confirm-copy"/;
  const [exported, answer] = [join(scratch(), 'export'), join(scratch(), 'answer')];
  await output(anchorlog(['witness-export', log.folder, '--witness', 'w', '--out', exported]));
  refuses(t, await serveOnce(witnessCommand, witness), asks);
  refuses(t, await witnessCommand(['import', witness.folder, exported, '--out', answer]), asks);
  await output(witnessCommand(['fsck', witness.folder, '--repair']));
  refuses(t, await serveOnce(witnessCommand, witness), asks);

  t.match(await output(witnessCommand(['confirm-copy', witness.folder])), /^Confirmed/);
  for (const entry of ['two', 'three']) {
    await witness.start();
    t.equal((await api(log, token).entries([entry])).status, 200);
    await witness.stop();
  }
  const again = { folder: join(scratch(), 'again') };
  cpSync(witness.folder, again.folder, { recursive: true, preserveTimestamps: true });
  refuses(t, await serveOnce(witnessCommand, again), asks);
});

for (const isRunning of [false, true]) {
  t.test(`nor from a copy made while it ${isRunning ? 'ran' : 'stood'}, written over its own files`, async (t) => {
    const { log, witness, token } = await startStack(t);
    const [store, old] = [join(witness.folder, 'store'), scratch()];
    if (!isRunning) await witness.stop();
    cpSync(store, old, { recursive: true });
    if (!isRunning) await witness.start();
    await api(log, token).entries(['one']);
    await Promise.all([log.stop(), witness.stop()]);
    if (!isRunning) await (await witness.start()).stop();
    for (const name of readdirSync(old)) writeFileSync(join(store, name), readFileSync(join(old, name)));
    refuses(t, await serveOnce(witnessCommand, witness), /the store is a copy/);
  });
}

t.test('a server with no key cannot tell a restored log that it is the latest', async (t) => {
  const { log, witness, policy } = await startStack(t);
  const writer = await member(log, { scopes: ['publish'] });
  await api(log, writer.token).entries(['one']);
  await log.stop();
  keepStore(log)({ asCopy: true });
  // It takes the checkpoint, and then the leaves, as a mirror does.
  let uploads = 0;
  const url = await mockServer(t, ({ url }, response) =>
    url.endsWith('add-entries') ? response.writeHead(++uploads % 2 ? 202 : 500).end('1\n1\n\n') : response.end(),
  );
  writeFileSync(join(log.folder, 'policy'), policy.replace(witness.url, url));
  t.match(await anchorlog(['recover', log.folder, '--from', witness.url]), { stderr: /no write until this witness/ });
  uploads = 0;
  await log.start();
  await until(() => uploads > 2);
  isProblem(t, await call(`${log.url}/readyz`), 503, 'not-ready');
});

for (const witnesses of [[], [{}]]) {
  t.test(`so does a log under "quorum none", with ${witnesses.length} witnesses listed`, async (t) => {
    const { log, witness, token } = await startStack(t, { witnesses, quorum: 'none' });
    await api(log, token).entries(['one']);
    if (witness) await until(async () => (await api(log).metric('anchorlog_witness_lag{witness="w"}')) === 0);
    await log.stop();
    keepStore(log)({ asCopy: true });
    const asks = /the quorum is none, the store is a copy.*"anchorlog confirm-copy"/;
    refuses(t, await serveOnce(anchorlog, log), asks);
    if (witness) {
      t.match(await anchorlog(['recover', log.folder, '--from', witness.url]), { code: 3, stderr: /confirm-copy/ });
      refuses(t, await serveOnce(anchorlog, log), asks);
    }
    t.match(await output(anchorlog(['confirm-copy', log.folder])), /^Confirmed/);
    await whenReady(await log.start());
    isProblem(t, await api(log, token).add('two'), 401, 'unconfirmed-token');
    t.match(await output(asOperator(log, 'confirm', '--all')), /Confirmed 1 token\./);
    await log.stop();
    await whenReady(await log.start());
    t.equal((await api(log, token).add('two')).text, '1', 'and neither is asked for again');
  });
}

t.test('a copy of a log with a quorum waits for every witness, and for the word on each token', async (t) => {
  const { log, witnesses } = await startStack(t, { witnesses: [{ name: 'a' }, { name: 'b' }], quorum: 'a' });
  const [kept, stolen, old] = [await member(log), await member(log), await member(log)];
  await output(asOperator(log, 'revoke', old.id));
  await log.stop();
  const putBack = keepStore(log);
  await output(asOperator(await log.start(), 'revoke', stolen.id));
  await Promise.all([log.stop(), witnesses[1].stop()]);
  putBack({ asCopy: true });

  await log.start();
  await until(() =>
    ['witness is not', 'witness is cos'].every((start) => log.logs.some(({ msg }) => msg.startsWith(start))),
  );
  isProblem(t, await call(`${log.url}/readyz`), 503, 'not-ready');
  t.match(
    log.logs.find(({ unconfirmed }) => unconfirmed),
    { level: 'warn', unconfirmed: 3 },
  );
  await log.stop();
  refuses(t, await anchorlog(['confirm-copy', log.folder]), /only its witnesses can say/);
  await witnesses[1].start();
  await whenReady(await log.start());

  const codes = (...members) => Promise.all(members.map(async ({ ask }) => (await ask('/v1/token')).json.code));
  t.strictSame(await codes(kept, stolen, old), ['unconfirmed-token', 'unconfirmed-token', 'bad-token']);
  t.match(await output(asOperator(log, 'list')), new RegExp(`${kept.id} .*unconfirmed`));
  refuses(t, await asOperator(log, 'confirm'), /either the IDs of tokens or --all/);
  refuses(t, await asOperator(log, 'confirm', old.id), /is revoked/);
  const stranger = await member(log, { tenant: 'other', scopes: ['admin'] });
  isProblem(t, await stranger.ask(`/v1/tokens/${stolen.id}/confirm`, { body: '' }), 404, 'not-found');
  await call(`${log.url}/v1/tokens/${old.id}/confirm`, { token: log.operatorToken, body: '' });
  await output(asOperator(log, 'confirm', kept.id));
  t.strictSame(await codes(kept, stolen, old, stranger), [undefined, 'unconfirmed-token', 'bad-token', undefined]);

  const both = ['DELETE', 'POST'].map((method) =>
    call(`${log.url}/v1/tokens/${stolen.id}${method === 'POST' ? '/confirm' : ''}`, {
      method,
      token: log.operatorToken,
    }),
  );
  await Promise.all(both);
  t.strictSame(await codes(stolen), ['bad-token'], 'a confirmation never undoes a revocation');
});
