import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { AnchorlogError, quote } from '../../proofs/errors.js';

/** The SDK's client kills us two seconds after its SIGTERM, and the chain must be closed by then. */
const KILL_AFTER_MS = 1000;
const QUIET_AFTER_EXIT_MS = 1000;
const WITHHELD = /^ANCHORLOG_(TOKEN|READ_TOKENS)$/i;

type Child = ChildProcessByStdio<Writable, Readable, null>;

/** The MCP server. Its standard error is ours. */
export class ServerProcess {
  /** Its exit code as a shell gives it, or 0 if we ended it. */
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
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD.test(name)));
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

  /** Ends soon after the server does, even if a child of the server keeps the pipe open. */
  async *output(): AsyncGenerator<Buffer> {
    const { stdout } = this.#child;
    let timer: NodeJS.Timeout | undefined;
    let [hasExited, isWaiting, gaveUp] = [false, true, false];
    const watch = (): void => {
      clearTimeout(timer);
      if (!hasExited || !isWaiting) return;
      timer = setTimeout(() => {
        gaveUp = true;
        stdout.destroy();
      }, QUIET_AFTER_EXIT_MS).unref();
    };
    void this.exited.then(() => {
      hasExited = true;
      watch();
    });
    try {
      for await (const chunk of stdout) {
        isWaiting = false;
        watch();
        yield chunk as Buffer;
        isWaiting = true;
        watch();
      }
    } catch (error) {
      if (!gaveUp) throw error;
    }
  }

  /** Closes its input, and signals it if it is still there after `graceMs`. */
  stop(graceMs: number, signal: NodeJS.Signals = 'SIGTERM'): void {
    this.input.end();
    setTimeout(() => this.#signal(signal), graceMs).unref();
    setTimeout(() => this.#signal('SIGKILL'), graceMs + KILL_AFTER_MS).unref();
  }

  #signal(signal: NodeJS.Signals): void {
    if (this.#child.kill(signal)) this.#wasSignalled = true;
  }
}
