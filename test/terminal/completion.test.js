import { spawnSync } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { sized } from '../runner/modes.js';
import { ANCHORLOG, output, run, scratch, WITNESS } from '../support/commands.js';

const folder = scratch();
symlinkSync(ANCHORLOG, join(folder, 'anchorlog'));
symlinkSync(WITNESS, join(folder, 'anchorlog-witness'));
writeFileSync(join(folder, 'trail.jsonl'), '');
const env = { PATH: `${folder}:${process.env.PATH}`, HOME: folder };

/** Each prints what the shell offers at the end of `$LINE`. `FILES` stands for the shell's own file names. */
const ASK = {
  bash: `eval "$(\${LINE%% *} completion bash)"; read -ra COMP_WORDS <<<"$LINE."; COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
    COMP_WORDS[COMP_CWORD]=\${COMP_WORDS[COMP_CWORD]%.}; _\${LINE%% *}; echo "\${COMPREPLY[@]:-FILES}"`,
  zsh: `compdef() { }; _files() { echo FILES }; compadd() { shift; (( $# )) && echo $@ }
    eval "$(\${LINE%% *} completion zsh)"; words=("\${(@s: :)LINE}"); CURRENT=$#words; _\${LINE%% *}`,
  fish: `set name (string split ' ' $LINE)[1]; $name completion fish | source
    complete -C "$LINE" | string replace trail.jsonl FILES | cat`,
};

for (const shell of sized(t, 'zsh and fish', { short: ['bash'], full: Object.keys(ASK) })) {
  const script = ASK[shell];
  t.test(shell, { skip: spawnSync(shell, ['--version']).error && `needs ${shell}` }, async (t) => {
    for (const [LINE, expected] of [
      ['anchorlog ve', 'verify'],
      ['anchorlog proof v', 'verify'],
      ['anchorlog verify x --as', '--as-of'],
      ['anchorlog append x --profile n', 'nhe-1'],
      ['anchorlog verify --policy tr', 'FILES'],
      ['anchorlog verify tr', 'FILES'],
      ['anchorlog-witness init w --mode ch', 'checkpoint'],
    ]) {
      t.equal(await output(run(shell, ['-c', script], { cwd: folder, env: { ...env, LINE } })), expected, LINE);
    }
    const all = await output(run(shell, ['-c', script], { cwd: folder, env: { ...env, LINE: 'anchorlog token ' } }));
    t.match(all.split(/\s+/).sort().join(), /create,help,list,revoke/);
  });
}
