// Reads the manual's pages, and runs their commands as a reader would.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { ANCHORLOG, launch, ROOT, run, scratch, until, WITNESS } from './commands.js';

export const page = (path) => readFileSync(join(ROOT, path), 'utf8');

const allBlocks = (path) =>
  Array.from(page(path).matchAll(/^```(\w*)\n(.*?)^```/gms), ([, language, code]) => ({ language, code }));

export const blocks = (path, language) =>
  allBlocks(path).flatMap((block) => (block.language === language ? block.code : []));

/** For tap's `skip`: which of these programs is not installed, or false. */
export function lacking(...programs) {
  const missing = programs.find((program) => spawnSync(program, ['--version']).error);
  return missing !== undefined && `needs ${missing}`;
}

/**
 * A terminal in a new folder that has the package in it. Gives what runs a script there, with the folder as its `cwd`.
 * Exported variables last from one script to the next.
 */
export function openShell() {
  const cwd = scratch();
  const bin = join(cwd, 'node_modules/.bin');
  mkdirSync(bin, { recursive: true });
  symlinkSync(join(ROOT, 'vectors'), join(cwd, 'vectors'));
  symlinkSync(ROOT, join(cwd, 'node_modules/anchorlog'));
  symlinkSync(ANCHORLOG, join(bin, 'anchorlog'));
  symlinkSync(WITNESS, join(bin, 'anchorlog-witness'));
  writeFileSync(join(cwd, '.variables'), '');

  const PATH = [bin, dirname(process.execPath), process.env.PATH].join(delimiter);
  const env = { PATH, NODE: process.execPath, MAIN: ANCHORLOG };
  const prelude = `. ./.variables; trap 'export -p > "${cwd}/.variables"' EXIT`;
  const shell = (script, input) =>
    run('bash', ['-c', `${prelude}\n${script.replaceAll('npx anchorlog', 'anchorlog')}`], { cwd, env, input });
  return Object.assign(shell, { cwd });
}

/** A terminal as `openShell` gives it, with `anchorlog dev` running and its `env` loaded. */
export async function readersShell(t) {
  const shell = openShell();
  const dev = launch(ANCHORLOG, ['dev', '--port', 0], { cwd: shell.cwd });
  const ended = once(dev, 'close');
  t.teardown(() => dev.kill() && ended);
  await until(() => existsSync(join(shell.cwd, '.anchorlog/env')), 'dev to start');
  await shell('. .anchorlog/env');
  return shell;
}

/** Without what differs from run to run, and without the line breaks that a page adds. */
const comparable = (text) =>
  text
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
    .replace(/between TIME\s+and TIME/g, 'at TIME')
    .replace(/\b[\da-f]{64}\b|[\w+/]{43}=/g, 'HASH')
    .replace(/127\.0\.0\.1:\d+/g, 'ADDRESS')
    .replace(/\s+/g, ' ')
    .trim();

/** Checks output against what a page shows of it, in which "…" stands for any text. */
export function printsAsShown(t, printed, shown, title) {
  const parts = comparable(shown)
    .split('…')
    .map((part) => part.trim().replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'));
  t.match(comparable(printed), new RegExp(`^${parts.join('.*')}$`), title);
}

/**
 * Runs each `sh` block of a guide. It must succeed, or exit 1 if it is shown to print the verdict `failed`. If a `text`
 * block comes next, it must print that.
 *
 * `special` does what the guide asks for in prose. Each key is a piece of one block, and its function is called in that
 * block's place, with `(runBlock, script)`. `runBlock` takes the script to run if that is to differ.
 */
export async function follow(t, shell, guide, special = {}) {
  const all = allBlocks(`docs/guides/${guide}.md`);
  const unused = new Set(Object.keys(special));
  for (const [at, { language, code }] of all.entries()) {
    if (language !== 'sh') continue;
    const shown = all[at + 1]?.language === 'text' ? all[at + 1].code : undefined;
    const title = `${guide}: ${code.split('\n')[0]}`;
    async function runBlock(script = code) {
      const { code: exit, stdout } = await shell(`exec 2>&1; set -eo pipefail\n${script}`);
      t.equal(exit, shown?.startsWith('failed') ? 1 : 0, title, { stdout });
      if (shown) printsAsShown(t, stdout, shown, `${title}: its output`);
    }
    const key = [...unused].find((piece) => code.includes(piece));
    unused.delete(key);
    await (key ? special[key](runBlock, code) : runBlock());
  }
  t.same([...unused], [], `${guide} has each block that the test expects`);
}
