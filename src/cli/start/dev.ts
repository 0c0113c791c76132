import { rm } from 'node:fs/promises';
import { relative, resolve } from 'node:path';
import { shellWord } from '../../../proofs/shell-word.js';
import { SAMPLE_CHAIN, SAMPLE_FILE } from '../../dev/sample.js';
import { DEV_WITNESS, startDevStack, type DevStack } from '../../dev/stack.js';
import { whenAskedToStop } from '../../service/server.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

export async function runDev({ dir, port }: { dir: string; port: number }): Promise<void> {
  let stopping = false;
  const stopRequested = whenAskedToStop().then(() => (stopping = true));
  const stack = await startDevStack(dir, port, (line) => {
    if (!line.startsWith('{"level":"info"')) printStderr(line);
  });
  print(...welcomeLines(stack));

  // The user may kill either server to see what happens, so the other one keeps running.
  const exits = [stack.log, stack.witness].map(async ({ kind, ended }) => {
    const failure = await ended;
    await rm(resolve(dir, `${kind}.pid`), { force: true });
    if (!stopping) printStderr(`The ${kind} has stopped${failure ? ` (${failure.message})` : ''}.`);
  });
  await Promise.race([stopRequested, Promise.all(exits)]);
  if (!stopping) process.exitCode = EXIT.failed;
  await stack.stop();
  await Promise.all(exits);
  if (process.connected) process.disconnect();
}

function welcomeLines({ log, witness, envFile }: DevStack): string[] {
  const displayPath = (path: string): string => {
    const short = relative('.', path);
    return shellWord(short.startsWith('..') ? path : `./${short}`);
  };
  const anchorlog = process.env.npm_command ? 'npx anchorlog' : 'anchorlog';
  const [sample, cut] = [displayPath(SAMPLE_FILE), displayPath(resolve(envFile, '../cut.jsonl'))];
  return [
    `log      ${log.url}  (pid ${log.pid})`,
    `witness  ${witness.url}  (pid ${witness.pid})`,
    '',
    'In another terminal, try:',
    '',
    `  . ${displayPath(envFile)}`,
    `  ${anchorlog} anchor ${sample} --every 4`,
    `  ${anchorlog} verify ${sample} --chain ${SAMPLE_CHAIN}`,
    `  ${anchorlog} proof get --chain ${SAMPLE_CHAIN} --witness ${DEV_WITNESS}`,
    `  kill ${log.pid}`,
    `  sed '$d' ${sample} > ${cut}`,
    `  ${anchorlog} verify ${cut} --chain ${SAMPLE_CHAIN}`,
    '',
    'This witness shares a machine with its log, so it protects nothing. Ctrl-C stops both.',
  ];
}
