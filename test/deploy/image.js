import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { output, ROOT, scratch } from '../support/commands.js';
import { newRoot, runIn } from './root.js';

/** The first stage needs a package registry. Without this variable, the clone's own build stands in for its result. */
const RUNS_FIRST_STAGE = Boolean(process.env.ANCHORLOG_TEST_BUILD_IMAGE);

/** `npm run --ignore-scripts` hands that option on, and `npm ci` would then not build. */
const env = { ...process.env, npm_config_ignore_scripts: undefined };

function stagesOf(dockerfile) {
  const lines = dockerfile.replace(/\\\n/g, '').split('\n');
  const stages = [];
  for (const [, instruction, text] of lines.flatMap((line) => (/^#|^$/.test(line) ? [] : [/^(\w+) (.*)/.exec(line)]))) {
    if (instruction === 'FROM') stages.push([]);
    else stages.at(-1).push({ instruction, text, words: text.split(/ +/) });
  }
  return stages;
}

function copy(words, folder) {
  const target = words.at(-1);
  for (const source of words.slice(0, -1))
    cpSync(join(ROOT, source), join(folder, target, target.endsWith('/') ? basename(source) : ''), { recursive: true });
}

/** Gives a function from a path in the first stage to where that is on the host. */
async function buildFirstStage([workdir, ...steps]) {
  const folder = RUNS_FIRST_STAGE ? scratch() : ROOT;
  for (const { instruction, text, words } of RUNS_FIRST_STAGE ? steps : []) {
    if (instruction === 'COPY') copy(words, folder);
    else if (instruction === 'RUN') await promisify(execFile)('sh', ['-c', text], { cwd: folder, env });
    else throw new Error(`the stand-in has no ${instruction} in the first stage`);
  }
  return (path) => realpathSync(join(folder, relative(workdir.text, path)));
}

/** Follows a Dockerfile of two stages. Gives the container that the image describes, with its `command`. */
export async function buildImage(path) {
  const [first, last] = stagesOf(readFileSync(join(ROOT, path), 'utf8'));
  const built = await buildFirstStage(first);
  const image = { root: newRoot(), env: {} };
  const inImage = () => join(image.root.path, image.cwd);
  const instructions = {
    WORKDIR({ text }) {
      image.cwd = text;
      mkdirSync(inImage(), { recursive: true });
    },
    COPY({ words }) {
      if (words[0] !== '--from=build') copy(words, inImage());
      else image.root.mounts.push({ from: built(words[1]), to: resolve(image.cwd, words[2]), readOnly: true });
    },
    RUN: ({ text }) => output(runIn(image, ['sh', '-c', text])),
    ENV: ({ words }) => Object.assign(image.env, Object.fromEntries(words.map((word) => word.split('=')))),
    EXPOSE() {},
    USER: ({ text }) => (image.user = text),
    ENTRYPOINT: ({ text }) => (image.entrypoint = JSON.parse(text)),
    CMD: ({ text }) => (image.command = JSON.parse(text)),
  };
  for (const step of last) await instructions[step.instruction](step);
  return image;
}
