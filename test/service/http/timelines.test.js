import t from 'tap';
import { parseTimeline } from '../../../dist/proofs/anchor/timeline.js';
import { decodeAnchor, leafHash } from '../../../dist/proofs/index.js';
import { parseNote } from '../../../dist/proofs/tlog/note.js';
import { mirrorUrl } from '../../../dist/src/index.js';
import { LOG_LAYOUT } from '../../../dist/src/log/log.js';
import { isSignedBy } from '../../support/hand-made-log.js';
import { anchor, api, isProblem, leavesOf, openLog, range, tagOf } from '../../support/log-harness.js';
import { inStore, keepStore } from '../../support/maintenance.js';
import { levelOnly } from '../../support/postgres.js';
import { call, makeLog, ORIGIN, startStack, whenReady } from '../../support/servers.js';
import { sweptWith } from '../../support/trees.js';

const tag = tagOf('a');
const nonce = 'ab'.repeat(8);
const split = (note) => note.split(/(?<=\n)\n/);
const seconds = () => Math.floor(Date.now() / 1000);
const pageIn = ({ json }) => parseTimeline(parseNote(json.timeline, 'the timeline').text);
const lengthsIn = (answer) => pageIn(answer).took.map(({ length }) => length);

t.test('the log and its mirror each sign when they took the anchors of each page of a history', async (t) => {
  const { log, witness, token } = await startStack(t);
  const lengths = range(2100, (index) => 2 * index + 1);
  const start = seconds();
  const { checkpoint } = (await api(log, token).anchors(lengths.map((length) => anchor('a', length)))).json;
  const end = seconds();

  for (const [{ vkey }, url] of [
    [log, `${log.url}/`],
    [witness, mirrorUrl(witness.url, ORIGIN)],
  ]) {
    for (const [after, wanted] of [
      [0, lengths.slice(0, 1024)],
      [2047, lengths.slice(1024, 2048)],
      [4095, lengths.slice(2048)],
      [4196, [4197, 4199]],
      [4199, []],
      [2 ** 53 - 1, []],
    ]) {
      const answer = await call(`${url}v1/timeline/${tag}?after=${after}&nonce=${nonce}`);
      const [text, line] = split(answer.json.timeline);
      const { took, time } = parseTimeline(text);
      const history = leavesOf(await call(`${url}v1/history/${tag}?after=${after}`));
      const last = wanted.length > 0 ? Buffer.from(leafHash(history.at(-1))).toString('base64') : 'none';
      const pairs = wanted.map((length, slot) => `${length}:${took[slot].time}`).join(' ') || 'none';
      const fields = `tag ${tag}\nbacklog 0\nordered 1\nafter ${after}\ntook ${pairs}\nlast ${last}\ntime ${time}\nnonce ${nonce}\n`;
      t.equal(text, `anchorlog/timeline/v1\n${split(checkpoint)[0]}${fields}`);
      t.ok(isSignedBy(vkey, text, line));
      t.ok(took.every((one) => start <= one.time && one.time <= end));
      t.equal(split(answer.json.checkpoint)[0], split(checkpoint)[0]);
      t.equal(history.map((leaf) => decodeAnchor(leaf).length).join(), wanted.join());
    }
    t.match(
      (await call(`${url}v1/timeline/${tagOf('none')}`)).json.timeline,
      /\nafter 0\ntook none\nlast none\n.*\nnonce none\n/,
    );
  }
});

t.test('after the clock steps back, each anchor keeps the time at which it was taken', async (t) => {
  let now = 1;
  const server = await openLog(t, await makeLog(t), { clock: () => now });
  const took = [100, 300, 200, 400].map((time, slot) => ({ length: slot + 1, time }));
  for (const { length, time } of took) {
    now = time;
    await server.anchors(anchor('a', length));
  }
  now = 350;
  const page = pageIn(await server.get(`/v1/timeline/${tag}`));
  t.strictSame([page.took, page.time], [took, 350]);
});

t.test('a row that is lost from the index halts the server', levelOnly, async (t) => {
  const { log, token } = await startStack(t, { witnesses: [] });
  const { anchors, get } = api(log, token);
  // The fifth bundle takes this chain's anchors to the store, in runs of 64.
  const chain = sweptWith(4);
  const tag = tagOf(chain);
  await anchors([
    ...range(1030, (index) => anchor(chain, index + 1)),
    ...range(250, (index) => anchor('b', index + 1)),
  ]);
  t.strictSame(lengthsIn(await get(`/v1/timeline/${tag}?after=1028`)), [1029, 1030]);
  await log.stop();
  const putBack = keepStore(log);
  const run = (last) => LOG_LAYOUT.run(Buffer.from(tag, 'hex'), last);

  for (const [what, key, after] of [
    ["the chain's first", run(64), 0],
    ['one within a page', run(512), 0],
    ['the first of a later page', run(1024), 1000],
    ["the chain's last", run(1030), 1000],
    ['the only one of a page', run(1030), 1029],
    ["the chain's tip", LOG_LAYOUT.tip(Buffer.from(tag, 'hex')), 0],
  ]) {
    putBack();
    await inStore(log, (store) => store.commit([{ key, value: undefined }]));
    await whenReady(await log.start());
    isProblem(t, await get(`/v1/timeline/${tag}?after=${after}`), 503, 'halted', what);
    isProblem(t, await get(`/v1/timeline/${tagOf('b')}`), 503, 'halted', 'and it signs for no other chain');
    await log.stop();
  }
});
