import { StoreError } from '../../dist/src/store/store.js';
import { holds, readsOf, writeToDisk } from '../simulation/memory-store.js';

/** One process's side of a shared store, whose answers a test can keep back. A turn locks nobody out. */
function connect(database) {
  const [halt, holding] = [new AbortController(), new Map()];
  const answer = async (step, result) => {
    const hold = holding.get(step);
    if (hold && hold.passes-- === 0) await hold.wait();
    return result;
  };
  const readsAt = (disk) => ({
    ...readsOf((read) => answer('read', read(disk()))),
    halt: (reason) => halt.abort(reason),
  });
  let seen = 0;
  const shared = {
    changes: 0,
    async poll() {
      if (seen < database.commits) shared.changes++;
      seen = database.commits;
    },
    withWriteLock: (work) => shared.poll().then(() => work(commit)),
    async snapshot(read) {
      const disk = new Map(database.disk);
      return answer('snapshot', await read(readsAt(() => disk)));
    },
  };
  async function commit(writes, condition) {
    if (condition && !holds(database.disk, condition)) halt.abort(new StoreError('conflict', 'conflict'));
    halt.signal.throwIfAborted();
    writeToDisk(database.disk, writes);
    const own = await answer('commit', ++database.commits);
    seen = Math.max(seen, own);
  }
  return {
    ...readsAt(() => database.disk),
    halted: halt.signal,
    shared,
    commit,
    /** Keeps back the answer to a `read`, `commit` or `snapshot`, after `passes` others. Gives what lets it go on. */
    hold: (step, passes = 0) =>
      new Promise((reached) => holding.set(step, { passes, wait: () => new Promise(reached) })),
    /** Gives what fails over to the database as it is now. */
    lagBehind() {
      const replica = { disk: new Map(database.disk), commits: database.commits };
      return () => Object.assign(database, replica);
    },
  };
}

export function twoProcesses(open) {
  const database = { disk: new Map(), commits: 0 };
  return Promise.all([open(connect(database)), open(connect(database))]);
}
