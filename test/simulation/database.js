import { StoreUnavailable } from '../../dist/src/store/store.js';
import { writeToDisk } from './memory-store.js';
import { sleep } from './world.js';

/** Shorter than the real store's, so that a run has room for several. */
const PATIENCE_MS = 700;

/** The server's side of a shared store: its data, the queue for the turn, and who listens. */
export class Database {
  /** A commit replaces this and changes nothing in it, so whoever keeps it has a snapshot. */
  state = { disk: new Map(), commits: 0 };
  generation = 1;
  isUp = true;
  listeners = new Set();
  /** The first holds the turn. */
  #turns = [];
  #role;
  #world;

  constructor(role, world) {
    this.#role = role;
    this.#world = world;
    setInterval(() => this.#endFrozenHolder(), PATIENCE_MS / 4);
  }

  /** @throws unless a connection that was made in that generation still works. */
  require(generation) {
    if (!this.isUp || generation !== this.generation) throw new StoreUnavailable('simulated: no connection');
  }

  /** Joins the queue. `granted` also resolves for a turn that has ended before it came. */
  ask(life) {
    const turn = { life, heardAt: performance.now() };
    turn.granted = new Promise((resolve) => (turn.grant = resolve));
    if (this.#turns.push(turn) === 1) turn.grant();
    life.ended.then(() => this.end(turn));
    return turn;
  }

  /** A query on the turn's own connection. */
  use(turn) {
    if (this.#turns[0] !== turn) throw new StoreUnavailable('simulated: the turn is gone');
    turn.heardAt = performance.now();
  }

  end(turn) {
    const [holder] = this.#turns;
    this.#turns = this.#turns.filter((other) => other !== turn);
    turn.grant();
    const [next] = this.#turns;
    if (!next || next === holder) return;
    next.heardAt = performance.now();
    next.grant();
  }

  /** Ends the turn, and gives the count of commits. */
  commit(turn, writes) {
    this.use(turn);
    const disk = new Map(this.state.disk);
    writeToDisk(disk, writes);
    this.state = { disk, commits: this.state.commits + 1 };
    this.end(turn);
    for (const tell of this.listeners) {
      if (!this.#world.strikes(this.#role, 'notification lost')) this.#world.pause(10).then(tell);
    }
    return this.state.commits;
  }

  /** Every connection ends. With another `state`, it is a failover. */
  async restart(state = this.state) {
    const generation = ++this.generation;
    Object.assign(this, { state, isUp: false });
    this.listeners.clear();
    for (const turn of this.#turns.splice(0)) turn.grant();
    await sleep(1 + this.#world.random.below(this.#world.random.pick([50, 50, 1500])));
    if (generation === this.generation) this.isUp = true;
  }

  #endFrozenHolder() {
    const [holder, waiter] = this.#turns;
    if (!waiter || performance.now() - holder.heardAt < PATIENCE_MS) return;
    this.#world.count(`${this.#role}: turn taken away`);
    this.end(holder);
  }
}
