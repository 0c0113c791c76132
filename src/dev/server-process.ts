import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { AnchorlogError } from '../../proofs/errors.js';
import { textLines } from '../../proofs/text-lines.js';

const COMMANDS = {
  log: fileURLToPath(new URL('../cli/main.js', import.meta.url)),
  witness: fileURLToPath(new URL('../../witness/main.js', import.meta.url)),
};

export type ServerKind = keyof typeof COMMANDS;

/**
 * Forks the log's or the witness's command. `failure` resolves when it ends: with an error, unless it exited with 0.
 */
function forkCommand(
  kind: ServerKind,
  args: readonly string[],
): { child: ChildProcess; failure: Promise<Error | undefined> } {
  // Such variables are a real server's, and would lead these to its key and its database.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^ANCHORLOG_/i.test(name)));
  const child = fork(COMMANDS[kind], args, { silent: true, execArgv: [], env });
  let stderrTail = '';
  child.stderr!.on('data', (chunk: Buffer) => (stderrTail = (stderrTail + chunk.toString()).slice(-2000)));
  const failure = once(child, 'close').then(([code, signal]) => {
    const cause = stderrTail.trim().replace(/^anchorlog(-witness)?: /, '') || `it ended with ${signal ?? code}`;
    return code === 0 ? undefined : new AnchorlogError('server-failed', `the ${kind}: ${cause}`);
  });
  return { child, failure };
}

/** Runs an `anchorlog-witness` command, and returns what it printed. */
export async function runWitnessCommand(...args: readonly string[]): Promise<string> {
  const { child, failure } = forkCommand('witness', args);
  const [output, error] = await Promise.all([child.stdout!.toArray() as Promise<Buffer[]>, failure]);
  if (error) throw error;
  return Buffer.concat(output).toString().trim();
}

export interface ServerProcess {
  kind: ServerKind;
  pid: number;
  url: string;
  /** Resolves when the process has ended: with the reason as an error, or with undefined if it stopped cleanly. */
  ended: Promise<Error | undefined>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/**
 * Starts `serve` as a child process, and resolves once it listens. The child stops by itself if this process is killed.
 */
export async function startServer(
  kind: ServerKind,
  args: readonly string[],
  onLogLine: (line: string) => void,
): Promise<ServerProcess> {
  const { child, failure } = forkCommand(kind, ['serve', ...args]);
  Readable.from(textLines(child.stdout!.setEncoding('utf8'))).on('data', onLogLine);
  const listening = once(child, 'message').then(([message]) => message as { url: string });
  const first = await Promise.race([listening, failure]);
  if (!first || first instanceof Error) throw first ?? new Error(`the ${kind} was stopped before it listened`);
  return {
    kind,
    pid: child.pid!,
    url: first.url,
    ended: failure,
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      await failure;
    },
  };
}
