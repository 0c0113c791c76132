import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { anchorlog, output, witnessCommand } from '../support/commands.js';
import { makeLog, makeToken, policyText, startWitness, twinOf, whenReady } from '../support/servers.js';

const IDLE_WAIT_MS = 120_000;
/** A fifth of a core, in half a second. Servers that are at rest still check their stores, and poll a database. */
const IDLE_TICKS = 10;

const teardowns = [];
/** Stands in for a test, which is what ends the servers elsewhere. */
export const owner = { teardown: (end) => teardowns.push(end) };

export const endAll = () => Promise.all(teardowns.splice(0).map((end) => end()));

/** Our log with its default settings, and a mirror if wanted. */
export class Stack {
  static all = [];
  mirrors = [];
  twins = [];
  stopped = false;

  static async start({ witnessed, database }) {
    const stack = new Stack();
    Stack.all.push(stack);
    stack.log = await makeLog(owner, { database });
    if (witnessed) await stack.addMirror();
    await whenReady(await stack.log.start());
    stack.log.token = await makeToken(stack.log, 'acme', ['anchor', 'publish', 'append']);
    return stack;
  }

  /** A further process on the log's database. */
  async addTwin() {
    const twin = await twinOf(owner, this.log).start();
    this.twins.push(Object.assign(twin, { token: this.log.token }));
    await whenReady(twin);
  }

  /** The log takes it up when it next starts. The first is the quorum. */
  async addMirror() {
    const mirror = await startWitness(owner, { name: `w${this.mirrors.length}`, logs: [this.log.vkey] });
    this.mirrors.push(mirror);
    writeFileSync(join(this.log.folder, 'policy'), this.policy);
    return mirror;
  }

  get policy() {
    return policyText(this.log, this.mirrors, this.mirrors[0]?.name);
  }

  get servers() {
    return [...this.twins, this.log, ...this.mirrors];
  }

  async stop() {
    this.stopped = true;
    for (const server of this.servers) await server.stop();
  }

  /** It throws if a store is not sound. */
  async fsck() {
    const ofMirrors = this.mirrors.map(({ folder }) => witnessCommand(['fsck', folder]));
    return Promise.all([anchorlog(['fsck', this.log.folder]), ...ofMirrors].map(output));
  }
}

/** Blocks allocated, as `du` counts them. Partial tiles are left out, since a peer may be yet to delete them. */
export function bytesOnDisk(folder) {
  const size = (name) => (statSync(join(folder, name), { throwIfNoEntry: false })?.blocks ?? 0) * 512;
  return readdirSync(folder, { recursive: true })
    .filter((name) => !/\.p($|\/)/.test(name))
    .reduce((total, name) => total + size(name), 0);
}

/**
 * Follows a process's own resident memory, on Linux. LevelDB maps its files, and their pages are the kernel's cache, so
 * they are left out. Calling the result gives the peak in MB since it was last called.
 */
export function watchMemory(server) {
  let peak = 0;
  const look = () => {
    try {
      peak = Math.max(peak, /RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1] * 1024e-6);
    } catch {
      // It is between two starts.
    }
  };
  const timer = setInterval(look, 100);
  owner.teardown(() => clearInterval(timer));
  return () => {
    look();
    const seen = peak;
    peak = 0;
    return seen || NaN;
  };
}

/** After a burst of writes LevelDB goes on merging its files, which is no cost of what is measured next. */
export async function whenIdle({ seconds }) {
  if (process.platform !== 'linux') return;
  const servers = Stack.all.flatMap((stack) => (stack.stopped ? [] : stack.servers));
  const ticksOf = ({ pid }) => readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  const used = () => servers.flatMap(ticksOf).reduce((total, ticks) => total + Number(ticks), 0);
  const deadline = performance.now() + IDLE_WAIT_MS;
  for (
    let before = -Infinity, now;
    (now = used()) - before > IDLE_TICKS && performance.now() < deadline;
    before = now
  ) {
    await sleep(seconds * 100);
  }
}

export const atRest = (measure, run) => () => whenIdle(run).then(measure);
