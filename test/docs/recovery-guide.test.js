import { join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { ANCHORLOG, freePort, serve, WITNESS } from '../support/commands.js';
import { blocks, follow, openShell } from '../support/docs.js';
import { entry, member } from '../support/hosted.js';
import { isProblem } from '../support/log-harness.js';
import { NO_POSTGRES, startPostgres } from '../support/postgres.js';
import { whenReady } from '../support/servers.js';

await skipFile(t, fullOnly);

for (const engine of ['Level', 'PostgreSQL']) {
  const isLevel = engine === 'Level';
  t.test(`the guide to recovery, word for word on ${engine}`, { skip: !isLevel && NO_POSTGRES }, async (t) => {
    const plain = openShell();
    const ports = { 7300: await freePort(), 7301: await freePort() };
    const shell = (script) => plain(script.replace(/(?<=:)730[01]\b/g, (port) => ports[port]));
    const run = async (script) => {
      const { code, stdout, stderr } = await shell(`set -e\n${script}`);
      t.equal(code, 0, script.split('\n')[0], { stderr });
      return stdout.trim();
    };
    const [initLog, listWitness, , , letWriterIn] = blocks('docs/guides/run-a-log.md', 'sh');
    await run(initLog + blocks('docs/guides/run-a-witness.md', 'sh')[0] + listWitness);
    if (!isLevel) {
      await run(`export DATABASE=${(await startPostgres(t)).url} PATH=${process.env.ANCHORLOG_TEST_POSTGRES}:$PATH`);
      await run('anchorlog migrate ./log --to "$DATABASE"');
    }
    await serve(t, WITNESS, join(plain.cwd, 'witness'), { port: ports[7301] });
    const log = { operatorToken: await run('cat log/operator.token') };
    const start = async () =>
      whenReady(Object.assign(log, await serve(t, ANCHORLOG, join(plain.cwd, 'log'), { port: ports[7300] })));
    await start();
    await run(letWriterIn);
    const [writer, stolen] = [await member(log), await member(log)];
    await run(`export ANCHORLOG_TOKEN=${writer.token}; seq 3 > app.log; anchorlog anchor app.log --profile lines`);
    await writer.appendNhe('s', [entry({ content: 'erased' }), entry({ content: 'kept' })]);

    const only = (isWanted) => (runBlock) => isWanted && runBlock();
    await follow(t, shell, 'back-up-and-recover', {
      async 'anchorlog backup'(runBlock) {
        await runBlock();
        await writer.redact('s', 1);
        await run(`anchorlog token revoke ${stolen.id} --token-file log/operator.token`);
        await run('echo 4 >> app.log; anchorlog anchor app.log');
      },
      'anchorlog fsck': (runBlock) => log.stop().then(() => runBlock()),
      'mv log/store': only(isLevel),
      psql: only(!isLevel),
      'anchorlog migrate': only(!isLevel),
      async 'token confirm'(runBlock) {
        await start();
        isProblem(t, await writer.content('s', 2), 401, 'unconfirmed-token');
        await runBlock();
      },
    });

    isProblem(t, await stolen.content('s', 2), 401, 'bad-token');
    isProblem(t, await writer.content('s', 1), 410, 'erased');
    t.equal((await writer.content('s', 2)).text, 'kept');
    await run('echo 5 >> app.log; anchorlog anchor app.log; anchorlog verify app.log --chain app.log');
    await run('anchorlog records --chain _events > now.jsonl; anchorlog verify now.jsonl --chain _events');
    t.equal((await shell('test -f log/database.json')).code, isLevel ? 1 : 0, 'it is on the same engine as before');
  });
}
