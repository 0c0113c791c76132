// `npm run search [KIND...]` holds the verifier against every small world, on every core. `npm test` takes a sample of them.
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { chainWorlds, folderWorlds, keeperWorlds, listWorlds, loadVerifier, periodWorlds, search } from './search.js';

const KINDS = {
  chains: chainWorlds,
  folders: folderWorlds,
  periods: periodWorlds,
  keepers: keeperWorlds,
  lists: listWorlds,
};
const threads = availableParallelism();

if (isMainThread) {
  for (const kind of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(KINDS)) {
    const start = (_, share) => once(new Worker(import.meta.filename, { workerData: { kind, share } }), 'message');
    const results = (await Promise.all(Array.from({ length: threads }, start))).flat();
    const outcomes = {};
    for (const [outcome, count] of results.flatMap((result) => [...result.outcomes])) {
      outcomes[outcome] = (outcomes[outcome] ?? 0) + count;
    }
    const found = results.filter(({ violation }) => violation);
    const total = Object.values(outcomes).reduce((sum, count) => sum + count, 0);
    console.log(
      `${total} worlds of ${kind}, ${found.length > 0 ? 'up to a violation' : 'and no violation'}:`,
      outcomes,
    );
    for (const { violation, world, detail } of found) console.error(violation, world, detail);
    if (found.length > 0) process.exitCode = 1;
  }
} else {
  // Neighbouring worlds have the same servers, whose answers are then signed once.
  const worlds = KINDS[workerData.kind]().filter((_, at) => Math.floor(at / 1000) % threads === workerData.share);
  parentPort.postMessage(await search(await loadVerifier(), worlds));
}
