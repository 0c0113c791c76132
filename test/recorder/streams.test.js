import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import t from 'tap';
import { ActionRefused } from '../../dist/src/index.js';
import { fullOnly } from '../runner/modes.js';
import { until } from '../support/commands.js';
import { digestOf, recorderWorld } from '../support/recorders.js';
import { collect } from './providers.js';

const world = await recorderWorld(t);
const FEED = { name: 'feed', consequence: 'write' };
const BROKEN = Object.assign(new Error('broken'), { code: 'E_BROKEN' });
const [REQUESTED, COMPLETED] = ['action.requested', 'action.completed'];
const [THREW, DROPPED] = ['action.failed threw', 'action.failed dropped'];
const never = () => new Promise(() => {});

function collectGarbage() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  setFlagsFromString('--no-expose-gc');
}

function* letters(fails) {
  yield 'a';
  if (fails) throw BROKEN;
  yield 'b';
}
async function* asyncLetters(fails) {
  yield* letters(fails);
}
class SdkStream {
  #fails;
  constructor(fails) {
    this.#fails = fails;
  }
  describe() {
    return `fails: ${this.#fails}`;
  }
  [Symbol.asyncIterator]() {
    return asyncLetters(this.#fails);
  }
}

const KINDS = {
  'an async generator': asyncLetters,
  'a generator': letters,
  'a promise of an async iterable': async (fails) => new SdkStream(fails),
  'a frozen iterable': (fails) => Object.freeze({ [Symbol.asyncIterator]: () => asyncLetters(fails) }),
  'a Node stream': (fails) => Readable.from(asyncLetters(fails), { highWaterMark: 0 }),
  'a web stream': (fails) => ReadableStream.from(asyncLetters(fails)),
};

for (const [kind, tool] of Object.entries(KINDS)) {
  t.test(`${kind} gets its outcome when it ends, throws or is left`, tool !== asyncLetters && fullOnly, async (t) => {
    const made = await world.newChain(t);
    const recorder = await made.open();
    const feed = recorder.guard({ ...FEED, retries: 1 }, tool);
    const written = (records) => until(() => recorder.status().records === records);

    const stream = await feed(false);
    t.strictSame(made.story(), [REQUESTED]);
    t.strictSame(await collect(stream), ['a', 'b']);
    await written(2);
    await t.rejects(collect(feed(true)), BROKEN);
    await written(4);
    for await (const letter of await feed(false)) if (letter === 'a') break;
    await recorder.close();

    t.strictSame(made.story(), [REQUESTED, COMPLETED, REQUESTED, THREW, REQUESTED, DROPPED]);
    t.match(made.events()[5].outcome, { state: 'failed', effect: 'unknown' });
    t.match(await made.verify(), { verdict: 'verified' });
    if (kind === 'a Node stream') return;
    for (const [at, items] of Object.entries({ 1: ['a', 'b'], 3: ['a'], 5: ['a'] })) {
      const digest = digestOf(made.notes()[at].salts.result, JSON.stringify(items));
      t.hasStrict(made.events()[at].outcome, { items: items.length, result_digest: digest });
    }
  });
}

t.test("a generator's body starts only under a receipt and an authority that still hold", async (t) => {
  const made = await world.newChain(t);
  let [starts, expiresAt] = [0, undefined];
  const authorize = () => ({ decision: 'allow', policyId: 'p', policyVersion: '1', expiresAt });
  const recorder = await made.open({ authorize });
  const feed = recorder.guard(FEED, async function* () {
    yield ++starts;
  });
  const withdrawal = new AbortController();
  const withdrawn = await feed(undefined, { signal: withdrawal.signal });
  withdrawal.abort();
  await t.rejects(withdrawn.next(), { code: 'cancelled' });

  expiresAt = new Date(Date.now() + 3_600_000);
  const late = await feed();
  const restore = t.capture(Date, 'now', () => expiresAt.getTime()).restore;
  const first = late.next();
  restore();
  await t.rejects(first, { code: 'authority-expired' });

  made.link.state = 'down';
  await t.rejects(feed(), { name: 'ActionRefused', code: 'not-recorded' });
  t.equal(starts, 0);
  t.notOk(made.story().includes(COMPLETED));
});

t.test('closing stops the streams that are open, and their readers see no false end', fullOnly, async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  const seen = [];
  const feed = recorder.guard(FEED, async function* (name) {
    try {
      seen.push(`${name} started`);
      yield 1;
      if (name === 'hung') await never();
    } finally {
      seen.push(`${name} ended`);
    }
  });
  const [unread, begun, hung, brief] = await Promise.all(
    ['unread', 'begun', 'hung', 'brief'].map((name) => feed(name)),
  );
  const node = await recorder.guard({ ...FEED, name: 'node' }, () => new Readable({ read() {} }))();
  const web = await recorder.guard({ ...FEED, name: 'web' }, () => ReadableStream.from(asyncLetters()))();
  await Promise.all([begun.next(), hung.next()]);
  void hung.next();
  const closing = recorder.close();
  t.strictSame(await collect(brief), [1], 'one that ends soon may do so');
  t.match(await closing, { records: 12, witnessed: 12 });

  t.strictSame(made.story().slice(6), [COMPLETED, ...Array(5).fill(DROPPED)]);
  for (const stream of [unread, begun, web]) await t.rejects(collect(stream), { code: 'dropped' });
  await t.rejects(collect(node), { code: 'ERR_STREAM_PREMATURE_CLOSE' });
  t.strictSame(seen.sort(), ['begun ended', 'begun started', 'brief ended', 'brief started', 'hung started']);
});

t.test('a stream that nothing refers to is dropped, and one whose iterator is held is not', fullOnly, async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  const feed = recorder.guard(FEED, () => new SdkStream());
  const held = (await feed())[Symbol.asyncIterator]();
  await feed().then(() => undefined);
  await until(() => (collectGarbage(), recorder.status().records === 3));
  t.strictSame(await collect(held), ['a', 'b']);
  t.strictSame(made.story(), [REQUESTED, REQUESTED, DROPPED, COMPLETED]);
});

t.test('the caller gets a stream of the kind that the tool returned', fullOnly, async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  const through = (name, tool) => recorder.guard({ ...FEED, name }, tool)();
  t.strictSame([...(await through('plain', letters))], ['a', 'b']);
  const sdk = await through('sdk', () => Object.assign(new SdkStream(false), { page: 1 }));
  t.strictSame([sdk instanceof SdkStream, sdk.describe(), JSON.stringify(sdk)], [true, 'fails: false', '{"page":1}']);
  await collect(sdk);
  t.equal(await new Response(await through('web', () => new Response('bytes').body)).text(), 'bytes');
  t.equal(await text(await through('node', () => Readable.from(['by', 'tes']))), 'bytes');
  t.strictSame(await through('set', () => new Set([1])), new Set([1]));
  const echo = await through('echo', async function* () {
    return yield 'ready';
  });
  await echo.next();
  t.strictSame(await echo.next('sent'), { done: true, value: 'sent' });
  await recorder.close();
  t.strictSame(new Set(made.story()), new Set([REQUESTED, COMPLETED]));
});

t.test("a refusal inside a stream is not the stream's own", fullOnly, async (t) => {
  const recorder = await (await world.newChain(t)).open();
  const feed = recorder.guard(FEED, async function* () {
    yield 1;
    throw new ActionRefused('denied', 'inner');
  });
  await t.rejects(collect(feed()), { code: 'inner-call-refused' });
});

t.test('memory does not grow with a stream, even if content is kept', fullOnly, async (t) => {
  const made = await world.newChain(t, { contentKey: Buffer.alloc(32), keepContent: { retentionMs: 60_000 } });
  const recorder = await made.open();
  const feed = recorder.guard(FEED, async function* () {
    for (let index = 0; index < 100_000; index++) yield { index, text: String(index).padEnd(1000) };
  });
  const heaps = [];
  for await (const { index } of await feed())
    if (index % 90_000 === 9000) heaps.push((collectGarbage(), process.memoryUsage().heapUsed));
  t.ok(heaps[1] - heaps[0] < 3_000_000, `90 MB of items grew the heap by ${heaps[1] - heaps[0]} bytes`);
  t.match(made.events()[1], { outcome: { items: 100_000, result_digest: String }, kept_content: undefined });
});
