import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { skipFile } from '../runner/modes.js';
import { anchorlog, output, scratch, until } from '../support/commands.js';
import { startStack } from '../support/servers.js';
import { hookedChain } from './events.js';
import { HOSTS, runHost } from './hosts.js';

await skipFile(t, { skip: !process.env.ANCHORLOG_TEST_HOSTS && 'set ANCHORLOG_TEST_HOSTS to run the coding agents' });

for (const name of Object.keys(HOSTS)) {
  t.test(`${name} is recorded with the printed settings, and runs nothing once the log is killed`, async (t) => {
    const [stack, cwd] = [await startStack(t), scratch()];
    const c = hookedChain(t, stack, { flags: ['--token-file', join(cwd, 'token')] });
    writeFileSync(join(cwd, 'token'), stack.token);
    const settings = JSON.parse(await output(anchorlog(['hook', ...c.flags, '--settings', name], { env: stack.env })));

    const first = await runHost(t, name, { settings, cwd, commands: ['touch one', 'touch two', 'exit 3'] });
    t.equal(first.code, 0, first.stderr);
    t.ok(existsSync(join(cwd, 'one')) && existsSync(join(cwd, 'two')));
    // Codex does not tell a hook the exit code.
    const third = name === 'codex' ? 'completed' : 'failed';
    t.strictSame(c.story().sort(), ['completed', 'completed', third, 'requested', 'requested', 'requested']);
    await until(async () => (await c.verdict()) === 0, 'the chain to verify');

    await stack.log.stop('SIGKILL');
    const second = await runHost(t, name, { settings, cwd, commands: ['touch three'] });
    t.notOk(existsSync(join(cwd, 'three')));
    t.match(second.sent, /anchorlog: blocked/, 'the model is told why');
  });
}
