import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ANCHORLOG, launch, ROOT, run, scratch, until } from './commands.js';

export const page = (path) => readFileSync(join(ROOT, path), 'utf8');

export const blocks = (path, language) =>
  Array.from(page(path).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);

/** A folder with the package in it and `anchorlog dev` running. Gives what runs a script there, with its `env` loaded. */
export async function readersShell(t) {
  const cwd = scratch();
  symlinkSync(join(ROOT, 'vectors'), join(cwd, 'vectors'));
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/anchorlog'));
  const dev = launch(ANCHORLOG, ['dev', '--port', 0], { cwd });
  const ended = once(dev, 'close');
  t.teardown(() => dev.kill() && ended);
  await until(() => existsSync(join(cwd, '.anchorlog/env')), 'dev to start');

  const env = { NODE: process.execPath, MAIN: ANCHORLOG };
  return (script, input) =>
    run('bash', ['-c', `. .anchorlog/env; ${script.replaceAll('npx anchorlog', '"$NODE" "$MAIN"')}`], {
      cwd,
      env,
      input,
    });
}
