import pLimit from 'p-limit';
import { restoredWrites } from '../../dist/src/service/store-mark.js';
import { Database as Connections } from '../../dist/src/store/postgres/database.js';
import { StoreError, StoreUnavailable } from '../../dist/src/store/store.js';
import { holds, readsOf } from './memory-store.js';
import { sleep } from './world.js';

const SETTLE_PAUSES_MS = [0, 250, 1000];
/** Longer than the leader's lease. */
const LONGEST_FREEZE_MS = 4500;

/** The Store and Shared contracts over a `Database`, for one life of one process, step by step as on PostgreSQL. */
export class SharedStore {
  #database;
  #life;
  #world;
  #halt = new AbortController();
  #oneAtATime = pLimit(1);
  /** The product's own reckoning of `changes` and `generation`. It is handed each answer, and opens no connection. */
  #seen = new Connections({ name: 'the database' }, true, {
    onRollback: (error) => this.halt(error, restoredWrites()),
  });
  #connectedIn;
  #frozen;
  #tell;

  constructor(database, life, world) {
    this.#database = database;
    this.#life = life;
    this.#world = world;
    const read = async (from) => this.#query(await this.#connect(), () => from(database.state.disk));
    Object.assign(this, readsOf(read));
    const seen = this.#seen;
    this.shared = {
      get changes() {
        return seen.changes;
      },
      get generation() {
        return seen.generation;
      },
      poll: async () => this.#look(await this.#connect()),
      withWriteLock: (work) => this.#oneAtATime(() => this.#inTurn(work)),
      snapshot: (read) => this.#snapshot(read),
      listen: (onNews) => this.#listen(onNews),
    };
    life.ended.then(() => database.listeners.delete(this.#tell));
  }

  get halted() {
    return this.#halt.signal;
  }

  halt(reason, parting) {
    if (this.halted.aborted) return;
    this.#halt.abort(reason);
    if (parting) this.#part(parting).catch(() => {});
  }

  /** Until then, no query leaves the process and no answer reaches it. */
  freeze(until) {
    const frozen = Promise.all([this.#frozen, until]).then(() => this.#frozen === frozen && (this.#frozen = undefined));
    this.#frozen = frozen;
  }

  async #step(crash) {
    if (this.#frozen) await this.#frozen;
    await this.#life.survive(crash);
  }

  /** The answer is of one moment, and may arrive after later ones. */
  async #query(generation, answer) {
    if (this.#frozen) await this.#frozen;
    await this.#life.alive();
    this.#database.require(generation);
    const result = answer();
    if (this.#world.random.chance(0.1)) await this.#world.pause(this.#strikes('answer to a read late') ? 600 : 10);
    await this.#step('crash in a shared read');
    return result;
  }

  /** A new connection is looked at before it is used. */
  async #connect() {
    if (this.#frozen) await this.#frozen;
    const { generation } = this.#database;
    if (this.#connectedIn !== generation) await this.#look(generation);
    return (this.#connectedIn = generation);
  }

  #look(generation, first = () => {}) {
    return this.#seen.poll(async () => {
      await first();
      return this.#query(generation, () => [{ commits: this.#database.state.commits, generation: `${generation}` }]);
    });
  }

  async #snapshot(read) {
    const generation = await this.#connect();
    let disk;
    const reads = readsOf((from) => this.#query(generation, () => from((disk ??= this.#database.state.disk))));
    const result = await read({ ...reads, halt: (...args) => this.halt(...args) });
    // Ending the transaction is one more round trip, during which other answers arrive.
    await this.#query(generation, () => {}).catch(() => {});
    return result;
  }

  async #listen(onNews) {
    const { listeners } = this.#database;
    if (listeners.has(this.#tell)) return;
    await this.#query(await this.#connect(), () => listeners.add((this.#tell = onNews)));
  }

  async #begin() {
    const generation = await this.#connect();
    await this.#life.alive();
    this.#database.require(generation);
    const turn = this.#database.ask(this.#life);
    try {
      await this.#look(generation, () => turn.granted.then(() => this.#database.use(turn)));
      return turn;
    } catch (error) {
      this.#database.end(turn);
      throw error;
    }
  }

  async #inTurn(work) {
    const turn = await this.#begin();
    this.#mayFreeze();
    try {
      return await work(async (writes, condition) => {
        this.halted.throwIfAborted();
        await this.#commit(turn, writes, condition).catch((error) => {
          if (!(error instanceof StoreError)) throw error;
          this.halt(error);
        });
        this.halted.throwIfAborted();
      });
    } finally {
      this.#database.end(turn);
    }
  }

  async #commit(turn, writes, condition) {
    const database = this.#database;
    this.#mayFreeze();
    await this.#world.pause(this.#strikes('slow disk') ? 600 : 10);
    await this.#step('crash before a shared commit');
    database.use(turn);
    if (condition && !holds(database.state.disk, condition)) throw new StoreError('conflict', 'simulated: conflict');
    if (this.#strikes('commit lost')) throw new StoreUnavailable('simulated: commit lost');
    const trace = { key: Buffer.from(`\xff${database.state.commits} ${database.generation}`, 'latin1'), value: 'x' };
    const isAnswerLost = this.#strikes('answer to a commit lost');
    const commits = database.commit(turn, isAnswerLost ? [...writes, trace] : writes);
    await this.#world.pause(this.#strikes('answer to a commit late') ? 1500 : 3);
    await this.#step('crash after a shared commit');
    if (!isAnswerLost) return this.#seen.recordOwnCommit(commits);
    // The database may stay out of reach for as long as the store asks.
    if (this.#world.random.chance(0.5) && (await this.#wasStored(trace))) return;
    this.#world.count(`${this.#life.role}: commit stored despite an error`);
    throw new StoreUnavailable('simulated: no answer to a commit');
  }

  async #wasStored({ key }) {
    for (const pause of SETTLE_PAUSES_MS) {
      await sleep(pause);
      try {
        const turn = await this.#begin();
        return Boolean(await this.get(key).finally(() => this.#database.end(turn)));
      } catch (error) {
        if (!(error instanceof StoreUnavailable)) throw error;
      }
    }
    return false;
  }

  /** On a connection of its own, which does not mind that the database went back. */
  async #part(writes) {
    await this.#world.pause(30);
    const turn = await this.#query(this.#database.generation, () => this.#database.ask(this.#life));
    await turn.granted;
    await this.#step('crash before a shared commit');
    this.#database.commit(turn, writes);
  }

  #mayFreeze() {
    if (this.#strikes('frozen in its turn')) this.freeze(this.#world.pause(LONGEST_FREEZE_MS));
  }

  #strikes(fault) {
    return this.#life.isAlive && this.#world.strikes(this.#life.role, fault);
  }
}
