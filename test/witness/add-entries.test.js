import { request } from 'node:http';
import { constants, gzipSync } from 'node:zlib';
import t from 'tap';
import { until } from '../support/commands.js';
import { answerOf, bundleOf, HandMadeLog, mirrorInfo, plainLeaves, problemOf } from '../support/hand-made-log.js';
import { startWitness } from '../support/servers.js';
import { flipped } from '../support/trees.js';

const witness = await startWitness(t);
const GZIP = { 'Content-Encoding': 'gzip' };
/** Holds all of `bytes`, and lacks its end. */
const unfinishedGzip = (bytes) => gzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH });

async function pendingLog(size, leaves = plainLeaves(1000)) {
  const log = await HandMadeLog.followed(witness, leaves);
  await log.addCheckpoint(0, size);
  return log;
}

/** An upload to no checkpoint is told the next entry. */
const nextEntry = async (log) => Number((await log.addEntries(0, 10 ** 9, [])).text.split('\n')[1]);

/** Sends the start of an upload, and leaves it open. */
async function beginUpload(t, bytes, headers) {
  const sending = request(`${witness.url}/add-entries`, {
    method: 'POST',
    agent: false,
    headers: { 'Content-Type': 'application/octet-stream', ...headers },
  }).on('error', () => {});
  t.teardown(() => sending.destroy());
  const answer = new Promise((resolve) => sending.on('response', resolve)).then(async (response) => ({
    status: response.statusCode,
    headers: new Headers(response.headers),
    text: Buffer.concat(await response.toArray()).toString(),
  }));
  await new Promise((resolve) => sending.write(bytes, resolve));
  return { sending, answer };
}

async function holdsAll(t, log, answer, size) {
  t.ok(log.cosigned(answer, size), `size ${size} is cosigned`);
  const served = [];
  for (let index = 0; index * 256 < size; index++) {
    const width = size - index * 256;
    served.push(
      (await log.read(`tile/entries/${String(index).padStart(3, '0')}${width < 256 ? `.p/${width}` : ''}`)).bytes,
    );
  }
  t.ok(Buffer.concat(served).equals(bundleOf(log.leaves.slice(0, size))), 'and its leaves are served');
}

t.test('uploads start and end anywhere in a bundle, with leaves of any length', async (t) => {
  const log = await HandMadeLog.followed(witness, [Buffer.of(), Buffer.alloc(65_535), ...plainLeaves(1000)]);
  let old = 0;
  for (const size of [0, 1, 3, 255, 256, 257, 768, 1002]) {
    await holdsAll(t, log, await log.publish(old, size), size);
    old = size;
  }
});

t.test('an upload needs a known log and a checkpoint', async (t) => {
  t.same(problemOf(await new HandMadeLog(witness, []).addEntries(0, 0)), [404, 'unknown-log']);
  const log = await HandMadeLog.followed(witness, []);
  t.same(problemOf(await log.addEntries(0, 0)), [422, 'no-checkpoint']);
});

t.test('a bad upload has its status, and stores nothing', async (t) => {
  const log = await pendingLog(600);
  const [first, second] = log.packages(0, 600);
  const body = (...packages) => log.entriesBody(0, 600, packages);
  const withHashes = (count) => body(bundleOf(log.leaves.slice(0, 256)), Buffer.of(count), Buffer.alloc(count * 32));
  for (const [what, bytes, status, code = 'bad-request', headers] of [
    ['no body', Buffer.of(), 400],
    ['a cut header', body().subarray(0, -1), 400],
    ['a start after the end', log.header(601, 600), 400],
    ['no package', body(), 400],
    ['a cut first package', body(first.subarray(0, -1)), 400],
    ['a short bundle', body(bundleOf(log.leaves.slice(0, 255)), Buffer.of(0)), 400],
    ['64 hashes', withHashes(64), 400],
    ['63 hashes', withHashes(63), 422, 'bad-proof'],
    ['no hashes', withHashes(0), 422, 'bad-proof'],
    ['a changed leaf', body(flipped(first, 3)), 422, 'bad-proof'],
    ['a changed hash', body(flipped(first)), 422, 'bad-proof'],
    ['packages out of order', body(second, first), 422, 'bad-proof'],
    ['another type', body(first), 400, 'bad-request', { 'Content-Type': 'text/plain' }],
    ['another encoding', body(first), 415, 'bad-encoding', { 'Content-Encoding': 'br' }],
    ['gzip that is none', body(first), 400, 'bad-request', GZIP],
  ]) {
    const answer = await log.upload(bytes, headers);
    t.same([...problemOf(answer), answer.headers.get('Accept-Encoding')], [status, code, 'gzip'], what);
  }
  t.same(answerOf(await log.addEntries(0, 599)), mirrorInfo(409, 600, 0), 'an end that was never pending');
  t.same(answerOf(await log.upload(log.header(0, 2n ** 64n - 1n))), mirrorInfo(409, 600, 0), 'the greatest end');
  t.same(answerOf(await log.addEntries(1, 600)), mirrorInfo(409, 600, 0), 'a gap');
  t.same(answerOf(await log.addEntries(600, 600)), mirrorInfo(409, 600, 0), 'asking for a signature without leaves');
  t.equal(await log.publishedSize(), undefined);
});

t.test('packages before a bad one are kept', async (t) => {
  const log = await pendingLog(600);
  const [first, second] = log.packages(0, 600);
  t.equal((await log.addEntries(0, 600, [first, flipped(second)])).status, 422);
  t.equal(await nextEntry(log), 256);
  const tooManyHashes = [bundleOf(log.leaves.slice(512, 600)), Buffer.of(64)];
  t.equal((await log.addEntries(256, 600, [second, ...tooManyHashes])).status, 400);
  t.equal(await nextEntry(log), 512);
});

t.test('a ticket, and bytes after the last package, are passed over', async (t) => {
  const log = await pendingLog(3);
  const body = Buffer.concat([log.header(0, 3, Buffer.from('ticket')), ...log.packages(0, 3), Buffer.of(0)]);
  await holdsAll(t, log, await log.upload(body), 3);
});

for (const [how, whole, part, headers] of [
  ['plain', (bytes) => bytes, (bytes) => bytes],
  ['gzip', gzipSync, unfinishedGzip, GZIP],
]) {
  t.test(`a ${how} upload is resumed after a prefix, a cut body and a lost connection`, async (t) => {
    const log = await pendingLog(1000);
    const [first, second, third, fourth] = log.packages(0, 1000);
    const body = (start, ...packages) => log.entriesBody(start, 1000, packages);
    t.same(answerOf(await log.upload(whole(body(0, first)), headers)), mirrorInfo(202, 1000, 256));
    const cut = part(body(256, second, third.subarray(0, 999)));
    t.same(answerOf(await log.upload(cut, headers)), mirrorInfo(202, 1000, 512));

    // Nothing shows when the mirror has read a package, so the connection is lost until once it had.
    await until(async () => {
      const { sending } = await beginUpload(t, part(body(512, third, fourth.subarray(0, 9))), headers);
      const next = await nextEntry(log);
      sending.destroy();
      return next === 768;
    }, 'the third package');
    t.equal(await log.publishedSize(), undefined);
    await holdsAll(t, log, await log.upload(whole(log.entriesBody(700, 1000)), headers), 1000);
  });
}

t.test('a refusal does not wait for the rest of the body', async (t) => {
  const log = await pendingLog(600);
  t.same(answerOf(await (await beginUpload(t, log.header(5, 600))).answer), mirrorInfo(409, 600, 0));
});

t.test('an overtaken checkpoint can be completed, until the mirror has passed it', async (t) => {
  const log = await pendingLog(100);
  await log.addCheckpoint(100, 300);
  await log.addCheckpoint(300, 700);
  t.same(answerOf(await log.addEntries(5, 300)), mirrorInfo(409, 300, 0), 'a valid end is given back');
  t.same(answerOf(await log.addEntries(0, 700, log.packages(0, 700).slice(0, 2))), mirrorInfo(202, 700, 512));
  await holdsAll(t, log, await log.addEntries(300, 300), 300);
  t.same(answerOf(await log.addEntries(0, 100)), mirrorInfo(409, 700, 512));
  await holdsAll(t, log, await log.addEntries(512, 700), 700);
});

t.test('a paused upload blocks nobody, and does not rewind the mirror', async (t) => {
  const log = await pendingLog(300);
  const [first, second] = log.packages(0, 300);
  const paused = await beginUpload(t, log.entriesBody(0, 300, [first]));
  await log.addCheckpoint(300, 600);
  const answer = await log.addEntries(0, 600);
  paused.sending.end(second);
  t.same(answerOf(await paused.answer), mirrorInfo(409, 600, 600));
  await holdsAll(t, log, answer, 600);
});

t.test('concurrent uploads leave one copy of each leaf', async (t) => {
  const log = await pendingLog(300);
  await log.addCheckpoint(300, 900);
  const ends = [300, 900, 300, 900, 900];
  const answers = await Promise.all(ends.map((end) => log.addEntries(0, end)));
  for (const [at, answer] of answers.entries()) {
    if (ends[at] === 900) await holdsAll(t, log, answer, 900);
    else t.ok(answer.status === 409 || log.cosigned(answer, 300));
  }
  t.equal(await nextEntry(log), 900);
});

t.test('one request may hold more than 32 packages, but not repeat as many', async (t) => {
  const log = await pendingLog(8500, plainLeaves(8500));
  await holdsAll(t, log, await log.addEntries(0, 8500), 8500);
  t.same(answerOf(await log.addEntries(0, 8500, [])), mirrorInfo(409, 8500, 8500));
});
