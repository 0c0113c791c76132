import t from 'tap';
import { parseRoster } from '../../../dist/proofs/anchor/roster.js';
import { formatRoster } from '../../../dist/proofs/write/statements.js';
import { base64, HandMadeLog, isSignedBy, problemOf, sha256 } from '../../support/hand-made-log.js';
import { anchor, api, isProblem, openLog, range, tagOf } from '../../support/log-harness.js';
import { needsVectors, vectorJson } from '../../support/outside-vectors.js';
import { call, makeLog, makeToken, ORIGIN, startStack, startWitness, whenReady } from '../../support/servers.js';

const acme = tagOf('any').slice(0, 32);
const nonce = 'ab'.repeat(8);
const digestOf = (tags) =>
  tags.reduce((sum, tag) => sha256(Buffer.from(sum + tag, 'hex')).toString('hex'), '0'.repeat(64));
const split = (note) => note.split(/(?<=\n)\n/);

t.test('the log and its mirror sign the same roster, and page its tags, after a restart too', async (t) => {
  const { log, witness, token } = await startStack(t);
  const names = range(4100, (index) => `chain ${index}`);
  const tags = names.map((name) => tagOf(name));
  await api(log, token).anchors(names.slice(0, 7).map((name) => anchor(name, 1)));
  await api(log, await makeToken(log, 'other')).anchors(anchor(names[0], 1));
  for (const server of [log, witness]) await server.stop();
  for (const server of [witness, log]) await whenReady(await server.start());
  const { checkpoint } = (await api(log, token).anchors(names.map((name) => anchor(name, 2)))).json;

  for (const [{ vkey }, url] of [
    [log, log.url],
    [witness, `${witness.url}/${sha256(ORIGIN).toString('hex')}`],
  ]) {
    const get = (path) => call(`${url}/v1/roster/${path}`);
    const { json, headers } = await get(`${acme}?nonce=${nonce}`);
    const [text, line] = split(json.roster);
    const fields = `tenant ${acme}\nchains 4100\ndigest ${base64(Buffer.from(digestOf(tags), 'hex'))}\nasof now\ntime T`;
    t.equal(
      text.replace(/time \d+/, 'time T'),
      `anchorlog/roster/v1\n${split(checkpoint)[0]}${fields}\nnonce ${nonce}\n`,
    );
    t.ok(isSignedBy(vkey, text, line));
    t.same([split(json.checkpoint)[0], headers.get('Cache-Control')], [split(checkpoint)[0], 'no-store']);

    for (const [query, wanted] of [
      ['', tags.slice(0, 4096)],
      ['?after=4096', tags.slice(4096)],
      ['?after=4100', []],
      [`?after=${2 ** 53 - 1}`, []],
    ]) {
      t.ok((await get(`${acme}/tags${query}`)).bytes.toString('hex') === wanted.join(''), `tags${query}`);
    }
    for (const path of ['0'.repeat(32), `${acme}?as_of=1`]) {
      t.match((await get(path)).json.roster, `\nchains 0\ndigest ${base64(Buffer.alloc(32))}\n`);
    }
    for (const path of [tags[0], acme.toUpperCase(), `${acme}?nonce=1`, `${acme}?as_of=x`, `${acme}/tags?after=-1`]) {
      isProblem(t, await get(path), 400, 'bad-request', path);
    }
  }
});

t.test('after the clock steps back, a roster still has every chain with a status at that time', async (t) => {
  let now;
  const server = await openLog(t, await makeLog(t), { clock: () => now ?? 1 });
  for (const [time, chain, length] of [
    [100, 'a', 1],
    [200, 'b', 1],
    [150, 'b', 2],
    [300, 'c', 1],
  ]) {
    now = time;
    await server.anchors(anchor(chain, length));
  }
  for (const [asOf, chains] of [
    [99, 0],
    [149, 1],
    [150, 2],
    [299, 2],
    [300, 3],
  ]) {
    t.has(parseRoster(split((await server.get(`/v1/roster/${acme}?as_of=${asOf}`)).json.roster)[0]), { asOf, chains });
  }
  const tags = ['a', 'b', 'c'].map((chain) => tagOf(chain));
  t.equal((await server.get(`/v1/roster/${acme}/tags`)).bytes.toString('hex'), tags.join(''));
});

t.test("a witness's 404 says why it has no answer", async (t) => {
  const [mirror, plain] = await Promise.all([startWitness(t), startWitness(t, { mode: 'checkpoint' })]);
  const ofChain = ['status', 'history', 'timeline'].map((route) => `${route}/${tagOf('a')}`);
  const paths = [...ofChain, `roster/${acme}`, `roster/${acme}/tags`];
  for (const [log, code] of [
    [new HandMadeLog(mirror, []), 'unknown-log'],
    [await HandMadeLog.followed(mirror, []), 'no-checkpoint'],
    [await HandMadeLog.followed(mirror, [], { opaque: true }), 'opaque-log'],
    [new HandMadeLog(plain, []), 'checkpoints-only'],
    [await HandMadeLog.followed(plain, []), 'checkpoints-only'],
  ]) {
    for (const path of paths) t.same(problemOf(await log.read(`v1/${path}`)), [404, code], `${code}: ${path}`);
  }
});

t.test('a roster has one spelling', async (t) => {
  const roster = { origin: ORIGIN, size: 3, root: sha256('root'), tenant: Buffer.from(acme, 'hex'), chains: 2 };
  const text = formatRoster({ ...roster, digest: sha256('digest'), asOf: 0, time: 9 });
  t.equal(formatRoster(parseRoster(text)), text);
  for (const [from, to] of [
    ['roster', 'status'],
    [acme, acme.toUpperCase()],
    [acme, acme + acme],
    ['chains 2', 'chains 02'],
    [/digest ..../, 'digest '],
    ['nonce none', 'nonce 12'],
    [/\n/g, '\r\n'],
    [/$/, 'more\n'],
  ]) {
    t.throws(() => parseRoster(text.replace(from, to)), { code: 'malformed' }, `${from}`);
  }
});

t.test('a mirror of the anchors in formats.json gives its roster', needsVectors, async (t) => {
  const vectors = vectorJson('formats.json');
  const leaves = vectors.anchors.map(({ leaf }) => Buffer.from(leaf, 'hex'));
  const log = await HandMadeLog.followed(await startWitness(t), leaves);
  await log.publish(0, leaves.length);
  const [wanted] = split(vectors.roster_of_acme);
  const { origin, time, nonce } = parseRoster(wanted);
  const [text] = split((await log.read(`v1/roster/${acme}?nonce=${nonce}`)).json.roster);
  t.equal(text.replace(log.origin, origin).replace(/time \d+/, `time ${time}`), wanted);
  t.equal(formatRoster(parseRoster(wanted)), wanted);
});
