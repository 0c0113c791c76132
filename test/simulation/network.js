import { formatMirrorInfo, parseAddCheckpoint } from '../../dist/proofs/tlog/witness-protocol.js';
import { badRequest, toProblem } from '../../dist/src/service/http/problem.js';
import { addEntries } from '../../dist/witness/mirror.js';
import { UploadReader } from '../../dist/witness/upload-reader.js';
import { never } from './world.js';

const TIMEOUT_MS = 1000;
/** Longer than the timeout and than most restarts, so that a message can outlive its sender. */
const LONGEST_DELAY_MS = 2500;

/** The witness's two write routes, without HTTP. */
async function answer(followed, route, body) {
  if (followed.tree.store.shared) await followed.refresh();
  followed.tree.store.halted.throwIfAborted();
  if (route === 'add-checkpoint') {
    const outcome = await followed.addCheckpoint(parseAddCheckpoint(body.toString()));
    return 'size' in outcome ? { status: 409, body: `${outcome.size}\n` } : { status: 200, body: outcome.cosignature };
  }
  if (followed.context.mode !== 'mirror') return { status: 404, body: '' };
  const reader = new UploadReader(inOneChunk(body));
  const header = await reader.header();
  if (!header) throw badRequest('the body ends before its header does');
  const { status, cosignature, info } = await addEntries(followed, header, reader);
  return { status, body: cosignature ?? formatMirrorInfo(info), takesTicket: true };
}

/** The checkpoint that a request offers, as the text of `add-checkpoint` or as an upload's ticket. */
function offeredIn(route, body) {
  if (route === 'add-checkpoint') return body.toString();
  const at = 2 + body.readUInt16BE() + 16;
  return body.toString('utf8', at + 2, at + 2 + body.readUInt16BE(at)) || undefined;
}

async function* inOneChunk(body) {
  yield body;
}

/**
 * The `Transport` from one life of the log to one witness. If `showsProof` is false, the witness is one of those that
 * send only what the specification asks for, and publish no checkpoint.
 */
export function connect({ world, ledger, showsProof }, sender, witness) {
  /** The largest size that this life has had cosigned by the witness, and a checkpoint that it has sent. */
  let [cosigned, sentNote] = [0, undefined];
  const strikes = (fault) => world.strikes('network', fault);
  const travel = (what) => world.pause(strikes(`${what} delayed`) ? LONGEST_DELAY_MS : 10);

  async function deliver(route, body) {
    const { life, server } = witness.pick();
    const acceptedBefore = ledger.accepted.get(witness);
    if (!server) throw new Error('connection refused');
    const arrived = route === 'add-entries' && strikes('upload cut') ? world.random.below(body.length) : body.length;
    const answering = answer(server, route, body.subarray(0, arrived)).catch((error) => {
      const status = toProblem(error)?.status ?? 500;
      if (status === 500) ledger.violate('exception', `${witness.name}: ${error.stack}`);
      return { status, body: '' };
    });
    const reply = await Promise.race([answering, life.ended]);
    if (!life.isAlive) throw new Error('connection reset');
    // The answers of two processes may pass each other.
    const least = witness.isShared ? acceptedBefore : ledger.accepted.get(witness);
    ledger.answered(witness, route === 'add-checkpoint' ? body.toString() : undefined, reply, least);
    if (route === 'add-entries' && reply.status === 200 && offeredIn(route, body)) world.count('witness: one request');
    return showsProof && [409, 422].includes(reply.status) ? { ...reply, latest: server.latest?.note } : reply;
  }

  /** It has no key, but has seen what the log sent. */
  function impostor(route) {
    const claims =
      route === 'add-entries'
        ? [[409, '99999\n99999\n\n']]
        : [
            [409, '99999\n'],
            [409, ''],
            [422, ''],
          ];
    const [status, body] = world.random.pick(claims);
    return {
      status,
      body,
      latest: world.random.pick([undefined, sentNote, sentNote?.replace(/\n\d+\n/, '\n99999\n')]),
    };
  }

  /** A log that is told of a size below one that it has had cosigned must say so at once. */
  function expectReport(route, { status, body }) {
    cosigned = Math.max(cosigned, status === 200 ? ledger.largestSigned(body) : 0);
    if (route !== 'add-checkpoint' || status !== 409 || body === '' || Number(body) >= cosigned) return;
    const before = ledger.reports;
    cosigned = 0;
    setTimeout(() => {
      if (ledger.reports > before) world.count('witness: going back reported');
      else if (sender.isAlive) ledger.violate('unreported', `${witness.name} went back to ${body}`);
    }, 1);
  }

  async function exchange(route, body) {
    if (strikes('request dropped')) return never();
    if (strikes('request repeated')) {
      const repeating = world.pause(world.random.pick([10, LONGEST_DELAY_MS]));
      repeating.then(() => deliver(route, body)).catch(() => {});
    }
    await travel('request');
    if (strikes('request answered by an impostor')) return impostor(route);
    const reply = await deliver(route, body);
    if (strikes('reply dropped')) return never();
    await travel('reply');
    return reply;
  }

  return async (route, bytes) => {
    if (!sender.isAlive) return never();
    if (!bytes) return { status: 404, body: '' };
    const body = Buffer.from(bytes);
    if (offeredIn(route, body)) ledger.sent(offeredIn(route, body));
    if (route === 'add-checkpoint') sentNote ??= body.toString().replace(/^[^]*?\n\n/, '');
    let timer;
    const timeout = new Promise((_, reject) => (timer = setTimeout(() => reject(new Error('no answer')), TIMEOUT_MS)));
    const replying = Promise.race([exchange(route, body), timeout]).finally(() => clearTimeout(timer));
    sender.survive('crash after sending');
    await replying.then(
      (reply) => sender.isAlive && expectReport(route, reply),
      () => {},
    );
    return sender.isAlive ? replying : never();
  };
}
