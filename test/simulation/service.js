import { toProblem } from '../../dist/src/service/http/problem.js';
import { Database } from './database.js';
import { Machine } from './machine.js';
import { SharedStore } from './shared-store.js';
import { sleep } from './world.js';

/** Several machines on one database, behind a load balancer. It stands where a `Machine` does in a plain run. */
export class Service {
  isShared = true;
  #world;

  constructor(name, role, world, count) {
    this.name = name;
    this.role = role;
    this.#world = world;
    this.database = new Database(`shared ${role}`, world);
    const newStore = (life) => new SharedStore(this.database, life, world);
    this.machines = Array.from(
      { length: count },
      (_, n) => new Machine(`${name} ${n}`, `shared ${role}`, world, newStore),
    );
  }

  get disk() {
    return this.database.state.disk;
  }

  pick() {
    return this.#world.random.pick(this.machines);
  }

  supervise(open, ledger) {
    for (const machine of this.machines) {
      machine.supervise(open, ledger);
      this.#read(machine, ledger);
    }
  }

  async upset() {
    for (const machine of this.machines) machine.upset();
    while (!this.#world.isCalm) {
      await this.#world.pause(1500);
      if (this.#world.strikes(`shared ${this.role}`, 'database restarted')) await this.database.restart();
    }
  }

  /** A process may be behind until it is asked. But what any of them holds, a writer may have been given. */
  showTo(ledger) {
    for (const machine of this.machines) {
      if (machine.server) ledger.held(this, machine, machine.server.view().checkpoint?.note);
    }
  }

  /** A reader, who must get no less than any process had before the question. */
  async #read(machine, ledger) {
    for (; ; await sleep(1 + this.#world.random.below(200))) {
      const { life, server } = machine;
      const least = ledger.published.get(this);
      const reading = server?.refresh().then(
        () => life.isAlive && ledger.read(machine, server.view().checkpoint?.note, least),
        (error) => life.isAlive && toProblem(error)?.status !== 503 && ledger.violate('exception', error.stack),
      );
      await Promise.race([reading, life.ended]);
    }
  }
}
