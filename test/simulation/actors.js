import { hash } from 'node:crypto';
import { chainTag } from '../../dist/proofs/anchor/names.js';
import { anchorJob } from '../../dist/src/log/sequence/anchor-job.js';
import { entryJob } from '../../dist/src/log/sequence/entry-job.js';
import { LOG_LAYOUT } from '../../dist/src/log/log.js';
import { toProblem } from '../../dist/src/service/http/problem.js';
import { sleep } from './world.js';

const CLIENT_TIMEOUT_MS = 800;

export const sizeOn = (disk) => Number(disk.get(LOG_LAYOUT.head().toString('latin1'))?.readBigUInt64BE() ?? 0);
const sha256 = (...parts) => hash('sha256', Buffer.concat(parts.map((part) => Buffer.from(part))), 'buffer');

/** A request, and for each of its items some bytes that its leaf must hold. */
export function entries(names) {
  const marks = names.map((name) => Buffer.from(`<${name}>`));
  return { job: () => entryJob(marks), marks };
}

function anchors(chain, lengths) {
  const requests = lengths.map((length) => ({
    chain,
    profile: 'lines',
    length,
    head: sha256(`${chain} ${length}`).toString('hex'),
  }));
  const marks = requests.map(({ length, head }) => {
    const count = Buffer.from(length.toString(16).padStart(16, '0'), 'hex');
    return sha256('anchorlog/head/v1\n', chainTag('acme', chain), count, Buffer.from(head, 'hex'));
  });
  return { job: () => anchorJob('acme', requests), marks };
}

/** Sends a request until it is acknowledged, as our client does. Gives its last index. */
export async function send({ world, ledger, log }, { job, marks }) {
  for (; ; await sleep(50 + world.random.below(200))) {
    const { life, server, isOldCopy } = log.pick();
    const submit = () => server.submit(job());
    const submitting = (log.isShared ? server?.refresh().then(submit) : server && submit())?.catch((error) => {
      if (life.isAlive && toProblem(error)?.status !== 503) ledger.violate('exception', error.stack);
    });
    // A request that is given up goes on in one process, while it is sent again to another.
    const indexes = await Promise.race([submitting, life.ended, ...(log.isShared ? [sleep(CLIENT_TIMEOUT_MS)] : [])]);
    if (!indexes || !life.isAlive) continue;
    if (isOldCopy) ledger.violate('old copy', 'a log on an old copy of its store took a write');
    ledger.acknowledged.push(...indexes.map((index, item) => ({ index, mark: marks[item] })));
    return indexes.at(-1);
  }
}

/** Writes to a chain of its own, and public entries, until the faults stop. */
export async function write(cluster, name) {
  const { world } = cluster;
  const { random } = world;
  for (let sent = 0; !world.isCalm; await world.pause(random.pick([10, 1200]))) {
    // Now and then enough to fill a tile, and to need an upload of several packages.
    const isLarge = random.chance(0.02);
    const numbers = Array.from({ length: 1 + random.below(isLarge ? 500 : 3) }, () => ++sent);
    const isAnchors = random.chance(0.5);
    await send(cluster, isAnchors ? anchors(name, numbers) : entries(numbers.map((number) => `${name} ${number}`)));
  }
}
