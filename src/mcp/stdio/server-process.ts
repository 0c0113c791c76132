import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { AnchorlogError, quote } from '../../../proofs/errors.js';

/**
 * How long the server has between a signal and SIGKILL. The MCP SDK's client kills the proxy two seconds after its own
 * SIGTERM, and the chain must be closed by then.
 */
const KILL_AFTER_MS = 1000;
const QUIET_AFTER_EXIT_MS = 1000;
const WITHHELD_VARIABLES = /^ANCHORLOG_(TOKEN|READ_TOKENS|GATEWAY_TOKEN)$/i;

type Child = ChildProcessByStdio<Writable, Readable, null>;

/** The MCP server, run as a child process. It shares the proxy's standard error, and does not inherit its tokens. */
export class ServerProcess {
  /** Resolves with the server's exit code as a shell would report it, or 0 if the proxy signalled it. */
  readonly exited: Promise<number>;
  readonly #child: Child;
  #wasSignalled = false;

  private constructor(child: Child) {
    this.#child = child;
    this.exited = new Promise((resolve) => {
      child.once('exit', (code, signal) =>
        resolve(this.#wasSignalled ? 0 : (code ?? 128 + constants.signals[signal!])),
      );
    });
  }

  static async start([command = '', ...args]: readonly string[]): Promise<ServerProcess> {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD_VARIABLES.test(name)));
    try {
      const child = spawn(command, args, { env, stdio: ['pipe', 'pipe', 'inherit'], windowsHide: true });
      await once(child, 'spawn');
      return new ServerProcess(child);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      const why = code === 'ENOENT' ? 'there is no such program' : code === 'EACCES' ? 'permission denied' : code;
      throw new AnchorlogError('bad-argument', `cannot start the server ${quote(command)}: ${why}`);
    }
  }

  get input(): Writable {
    return this.#child.stdin;
  }

  /**
   * Yields the server's output. It ends soon after the server exits, even if the server's child keeps the pipe open.
   */
  async *output(): AsyncGenerator<Buffer> {
    const { stdout } = this.#child;
    let timer: NodeJS.Timeout | undefined;
    let hasExited = false;
    let isWaiting = true;
    let gaveUp = false;
    const resetTimer = (): void => {
      clearTimeout(timer);
      if (!hasExited || !isWaiting) return;
      timer = setTimeout(() => {
        gaveUp = true;
        stdout.destroy();
      }, QUIET_AFTER_EXIT_MS).unref();
    };
    void this.exited.then(() => {
      hasExited = true;
      resetTimer();
    });
    try {
      for await (const chunk of stdout) {
        isWaiting = false;
        resetTimer();
        yield chunk as Buffer;
        isWaiting = true;
        resetTimer();
      }
    } catch (error) {
      if (!gaveUp) throw error;
    }
  }

  /** Closes the server's input, sends `signal` if it still runs after `graceMs`, and then SIGKILL. */
  stop(graceMs: number, signal: NodeJS.Signals = 'SIGTERM'): void {
    this.input.end();
    setTimeout(() => this.#signal(signal), graceMs).unref();
    setTimeout(() => this.#signal('SIGKILL'), graceMs + KILL_AFTER_MS).unref();
  }

  #signal(signal: NodeJS.Signals): void {
    if (this.#child.kill(signal)) this.#wasSignalled = true;
  }
}
