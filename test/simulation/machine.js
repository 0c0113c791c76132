import { SignerAway } from '../../dist/src/crypto/ssh-agent.js';
import { MemoryStore } from './memory-store.js';
import { never, sleep } from './world.js';

/** One process, from its start to its death. The dead go on in memory, but reach no disk, network or client. */
class Life {
  isAlive = true;
  /** The `Log` or the `FollowedLog`, once it is open. */
  server;
  /** Why it halted, or could not start. */
  failure;
  #world;

  constructor(role, world, newStore) {
    this.role = role;
    this.#world = world;
    this.ended = new Promise((resolve) => {
      this.kill = () => resolve((this.isAlive = false));
    });
    this.store = newStore(this);
  }

  /** A step at which the process may die. */
  survive(fault) {
    if (this.isAlive && this.#world.strikes(this.role, fault)) this.kill();
    return this.alive();
  }

  /** The signer as if its key were in an agent, which may answer late or refuse. */
  throughAgent({ key, sign }) {
    const signLater = async (message) => {
      if (this.isAlive && this.#world.strikes(this.role, 'signature late')) await this.#world.pause(300);
      await this.alive();
      if (this.#world.strikes(this.role, 'signature refused')) throw new SignerAway('refused to sign');
      return sign(message);
    };
    return { key, sign: signLater };
  }

  /** It never ends for a process that has died. */
  alive() {
    return this.isAlive ? undefined : never();
  }
}

/** A disk, a clock, and a supervisor that starts the server again whenever it has died or halted. */
export class Machine {
  disk = new Map();
  life;
  /** Set while the disk is an old copy, which the server is right to refuse. */
  isOldCopy = false;
  /** Set once it has taken leaves from a mirror. It then shows no checkpoint until one is cosigned. */
  wasRecovered = false;
  /** What the next process runs in the server's place. */
  command;
  machines = [this];
  #offset = 0;
  #newStore;
  #world;

  constructor(name, role, world, newStore = (life) => new MemoryStore(this.disk, life, world)) {
    this.#newStore = newStore;
    this.name = name;
    this.role = role;
    this.#world = world;
  }

  clock = () => Math.floor(Date.now() / 1000) + this.#offset;

  get server() {
    return this.life?.isAlive ? this.life.server : undefined;
  }

  /** Stops the server, and runs a command in its place until that gets through. It may be given another disk. */
  whileStopped(command, disk = this.disk) {
    return new Promise((resolve) => {
      this.life.kill();
      this.disk = disk;
      this.command = async (parts) => {
        await command(parts);
        this.command = undefined;
        this.life.kill();
        resolve();
      };
    });
  }

  /** The machine that a request reaches. */
  pick() {
    return this;
  }

  showTo(ledger) {
    if (this.server) ledger.shown(this, this.server.view().checkpoint?.note);
  }

  async supervise(open, ledger) {
    for (;;) {
      const life = (this.life = new Life(this.role, this.#world, this.#newStore));
      const onFailure = (error) => {
        const { name, code, message } = (life.failure = error);
        // A database or an agent that is away may fail a start, and must halt nothing.
        const isFailedStart =
          (name === 'StoreUnavailable' || code === 'signer-away') && error !== life.store.halted.reason;
        const isForeseen = code === 'write-failed' || isFailedStart || (code === 'stale' && this.isOldCopy);
        if (life.isAlive && !isForeseen) ledger.violate('halt', `${this.name}: ${message}`);
        // A halted server stays up for a while, and must sign nothing meanwhile.
        this.#world.pause(300).then(life.kill);
      };
      life.store.halted.addEventListener('abort', () => onFailure(life.store.halted.reason));
      open(life, this.clock).then((server) => (life.server = server), onFailure);
      await life.ended;
      await sleep(1 + this.#world.random.below(this.#world.strikes(this.role, 'long outage') ? 4000 : 150));
    }
  }

  /** The faults that wait for no step of the server's. */
  async upset() {
    const { random } = this.#world;
    while (!this.#world.isCalm) {
      await this.#world.pause(1500);
      if (this.#world.strikes(this.role, 'clock stepped back')) this.#offset -= 1 + random.below(100_000);
      if (this.#world.strikes(this.role, 'clock stepped forward')) this.#offset += 1 + random.below(100_000);
      this.life.survive('crash at any time');
    }
  }
}
