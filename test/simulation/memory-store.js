import { StoreError } from '../../dist/src/store/store.js';
import { never } from './world.js';

const nameOf = (key) => key.toString('latin1');
const copyOf = (value) => value && Buffer.from(value);

const COPY_KEY = Buffer.of(0xff);

/** A disk with new files, which a store notices. */
export const copyOfFiles = (disk) => new Map([...disk, [nameOf(COPY_KEY), Buffer.of()]]);

/** A store's three reads. `read` gives the disk to the function that it is passed. */
export const readsOf = (read) => ({
  get: (key) => read((disk) => copyOf(disk.get(nameOf(key)))),
  getMany: (keys) => read((disk) => keys.map((key) => copyOf(disk.get(nameOf(key))))),
  scan: ({ gte, lt, limit, reverse }) =>
    read((disk) => {
      const [from, to] = [nameOf(gte), nameOf(lt)];
      const names = [...disk.keys()].filter((name) => name >= from && name < to).sort();
      return (reverse ? names.reverse() : names)
        .slice(0, limit)
        .map((name) => ({ key: Buffer.from(name, 'latin1'), value: copyOf(disk.get(name)) }));
    }),
});

/** Reads a disk with no process, and so with no faults. */
export const viewOf = (disk) => ({ ...readsOf(async (read) => read(disk)), halt() {} });

export function holds(disk, { key, value }) {
  const stored = disk.get(nameOf(key));
  return stored && value ? stored.equals(value) : stored === value;
}

export function writeToDisk(disk, writes) {
  for (const { key, value } of writes) {
    if (value) disk.set(nameOf(key), copyOf(value));
    else disk.delete(nameOf(key));
  }
}

/** The Store contract over a Map, which is the disk, for one life of one process. It fails as the contract allows. */
export class MemoryStore {
  #disk;
  #life;
  #world;
  #halt = new AbortController();
  #commits = Promise.resolve();

  constructor(disk, life, world) {
    this.#disk = disk;
    this.#life = life;
    this.#world = world;
    Object.assign(
      this,
      readsOf((from) => this.#read(from)),
    );
    const accept = (writes) => this.commit([...writes, { key: COPY_KEY }]).then(() => (this.copy = undefined));
    if (disk.has(nameOf(COPY_KEY))) this.copy = { accept };
  }

  get halted() {
    return this.#halt.signal;
  }

  halt(reason) {
    this.#halt.abort(reason);
  }

  commit(writes, condition) {
    const committed = this.#commits.then(() => this.#commit(writes, condition));
    this.#commits = committed.catch(() => {});
    return committed;
  }

  async #commit(writes, condition) {
    this.halted.throwIfAborted();
    await this.#world.pause(this.#strikes('slow disk') ? 600 : 10);
    await this.#life.survive('crash before a commit');
    if (condition && !holds(this.#disk, condition)) this.#fail('conflict');
    if (this.#strikes('commit lost')) this.#fail('write-failed');
    writeToDisk(this.#disk, writes);
    // Reads may see a commit before it has returned.
    if (this.#world.random.chance(0.3)) await this.#world.pause(10);
    await this.#life.survive('crash after a commit');
    if (this.#strikes('commit stored despite an error')) this.#fail('write-failed');
    this.halted.throwIfAborted();
  }

  async #read(read) {
    if (!this.#life.isAlive) return never();
    const result = read(this.#disk);
    if (this.#world.random.chance(0.1)) await this.#world.pause(10);
    await this.#life.survive('crash in a read');
    return result;
  }

  #strikes(fault) {
    return this.#life.isAlive && this.#world.strikes(this.#life.role, fault);
  }

  #fail(code) {
    this.halt(new StoreError(code, `simulated: ${code}`));
    this.halted.throwIfAborted();
  }
}
