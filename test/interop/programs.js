import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { freePort, launch, output, ROOT, run, scratch, until } from '../support/commands.js';

const MODULE = join(ROOT, 'test/interop');
export const BIN = join(MODULE, 'bin');

// Go rebuilds only what has changed.
await promisify(execFile)('go', ['build', '-o', `${BIN}/`, './...', 'tool'], { cwd: MODULE });

export const go = (program, ...args) => run(join(BIN, program), args);

function daemon(t, program, ...args) {
  const child = launch(join(BIN, program), args);
  const ended = once(child, 'close');
  const stop = () => child.kill('SIGKILL') && ended;
  t.teardown(stop);
  return { child, stop };
}

/** A running litewitness that follows `log`. `start` brings it back on the same port after `stop`. */
export async function startLitewitness(t, log) {
  const folder = scratch();
  const [db, socket] = [join(folder, 'db'), join(folder, 'agent')];
  await output(go('witnessctl', 'add-log', '-db', db, '-origin', log.origin));
  await output(go('witnessctl', 'add-key', '-db', db, '-origin', log.origin, '-key', log.vkey));
  const [key] = await once(createInterface(daemon(t, 'agent', socket).child.stdout), 'line');

  const listen = `127.0.0.1:${await freePort()}`;
  const args = ['-name', 'lite.example.org', '-db', db, '-ssh-agent', socket, '-key', key, '-listen', listen];
  const witness = {
    name: 'lite',
    url: `http://${listen}`,
    size: async () => JSON.parse(await output(go('witnessctl', 'list-logs', '-db', db))).size,
    async start() {
      const { child, stop } = daemon(t, 'litewitness', ...args);
      let said = '';
      child.stderr.on('data', (chunk) => (said += chunk));
      await until(() => {
        if (child.exitCode !== null) throw new Error(`litewitness ended: ${said}`);
        return said.includes('msg=listening');
      }, 'litewitness');
      return Object.assign(witness, { stop, vkey: /vkey="?([^"\s]+)/.exec(said)[1] });
    },
  };
  return witness.start();
}
