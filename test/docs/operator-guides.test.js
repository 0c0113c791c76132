import { join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { NEEDS_AGENT, startAgent } from '../ssh-agent/support.js';
import { ANCHORLOG, freePort, serve, until, WITNESS } from '../support/commands.js';
import { blocks, follow, lacking, openShell } from '../support/docs.js';

await skipFile(t, fullOnly);

/** A terminal, and the guides' two servers. Free ports stand in for 7300 and 7301. */
async function openSite(t) {
  const plain = openShell();
  const ports = { 7300: await freePort(), 7301: await freePort() };
  const shell = (script) => plain(script.replace(/(?<=:)730[01]\b/g, (port) => ports[port]));
  function server(program, folder, port) {
    let running;
    const start = async () => (running = await serve(t, program, join(plain.cwd, folder), { port }));
    const stop = () => running.stop();
    async function whileStopped(work) {
      await stop();
      await work();
      await start();
    }
    return { start, whileStopped };
  }
  return { shell, log: server(ANCHORLOG, 'log', ports[7300]), witness: server(WITNESS, 'witness', ports[7301]), ports };
}

const { shell, log, witness, ports } = await openSite(t);
const logIsReady = () => until(async () => (await fetch(`http://127.0.0.1:${ports[7300]}/readyz`)).ok, 'the log');

// Each guide goes on from the one before it.
t.test('run a log and a witness', async (t) => {
  // The two operators exchange keys, so the witness's guide is followed in the middle of the log's.
  let askWitness;
  await follow(t, shell, 'run-a-log', {
    async 'anchorlog join'(runBlock) {
      await follow(t, shell, 'run-a-witness', {
        'serve ./witness': witness.start,
        curl: (runBlock) => (askWitness = runBlock),
      });
      await runBlock();
    },
    'serve ./log': () => log.start().then(logIsReady),
  });
  const skip = lacking('curl', 'sha256sum');
  if (skip) t.pass("the witness's checkpoint", { skip });
  else await askWitness();
});

t.test('monitor a log', (t) => follow(t, shell, 'monitor-a-log'));

t.test('prepare evidence', async (t) => {
  await shell('anchorlog mcp --chain tools --coverage > coverage.json');
  await follow(t, shell, 'prepare-evidence');
});

t.test('change keys', (t) =>
  follow(t, shell, 'change-keys', {
    'rotate-key ./log >': log.whileStopped,
    'rotate-key ./log --finish': log.whileStopped,
    'rotate-key ./witness >': witness.whileStopped,
    'rotate-witness': (runBlock) => log.whileStopped(runBlock).then(logIsReady),
    'rotate-key ./witness --finish': witness.whileStopped,
    async '--ssh-key'(runBlock, script) {
      if (NEEDS_AGENT.skip) return t.pass('a key in ssh-agent', NEEDS_AGENT);
      const agent = await startAgent(t);
      await runBlock(`FINGERPRINT=${await agent.addKey()}\nSSH_AUTH_SOCK=${agent.socket} ${script}`);
    },
    'rotate-master-key': log.whileStopped,
  }),
);

t.test('connect by files', async (t) => {
  const shell = openShell();
  const [initLog] = blocks('docs/guides/run-a-log.md', 'sh');
  const [initWitness] = blocks('docs/guides/run-a-witness.md', 'sh');
  t.match(await shell(`set -e\n${initLog}${initWitness}`), { code: 0 });
  await follow(t, shell, 'connect-by-files');
});
