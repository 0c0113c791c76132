import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parseListAnswer, parseStatusList } from '../../../dist/proofs/anchor/status-list.js';
import { parseStatus } from '../../../dist/proofs/anchor/status.js';
import { parseTimeline } from '../../../dist/proofs/anchor/timeline.js';
import { parseBundleFile } from '../../../dist/proofs/bundle/format.js';
import { decodeBundle, encodeBundle } from '../../../dist/proofs/tlog/entry-bundle.js';
import { parseNote } from '../../../dist/proofs/tlog/note.js';
import { encodeListAnswer } from '../../../dist/proofs/write/statements.js';
import { mirrorUrl } from '../../../dist/src/index.js';
import { LOG_LAYOUT } from '../../../dist/src/log/log.js';
import { fullOnly } from '../../runner/modes.js';
import { aatChain, jsonLines } from '../../support/chains.js';
import { anchorlog, scratch, until } from '../../support/commands.js';
import { isSignedBy } from '../../support/hand-made-log.js';
import { anchor, api, isProblem, leavesOf, range, tagOf } from '../../support/log-harness.js';
import { inStore, keepStore } from '../../support/maintenance.js';
import { hashLeaf, inclusionsPath } from '../../support/merkle.js';
import { levelOnly } from '../../support/postgres.js';
import { call, mockServer, ORIGIN, policyText, startStack, startWitness, whenReady } from '../../support/servers.js';
import { sweptWith } from '../../support/trees.js';

const nonce = 'ab'.repeat(8);
const textOf = (note) => parseNote(note, 'the note').text;
const chainsIn = ({ bytes }) => parseStatusList(textOf(parseListAnswer(bytes).note)).chains;
const plain = (bytes) => Buffer.from(bytes);

t.test('a list says of each chain what its status, history and timeline do', async (t) => {
  const { log, witness, token } = await startStack(t);
  const { anchors, get } = api(log, token);
  const counts = { one: 1, sixteen: 16, none: 0, seventeen: 17, three: 3 };
  const upTo = (from, to) =>
    range(to - from).flatMap((at) =>
      Object.keys(counts).flatMap((chain) => (counts[chain] > from + at ? anchor(chain, from + at + 1) : [])),
    );
  await anchors(upTo(0, 2));
  const late = await startWitness(t, { name: 'late', logs: [log.vkey] });
  await log.stop();
  writeFileSync(join(log.folder, 'policy'), policyText(log, [witness, late]));
  await whenReady(await log.start());
  await until(async () => (await call(`${mirrorUrl(late.url, ORIGIN)}checkpoint`)).status === 200);
  await anchors(upTo(2, 17));
  const hashes = leavesOf(await get('/tile/entries/000.p/37')).map(hashLeaf);
  const tags = Object.keys(counts).map((chain) => tagOf(chain));

  for (const [{ vkey }, url, backlog] of [
    [log, `${log.url}/`, 0],
    [witness, mirrorUrl(witness.url, ORIGIN), 0],
    [late, mirrorUrl(late.url, ORIGIN), 2],
  ]) {
    const answer = await call(`${url}v1/statuses?tags=${tags}&nonce=${nonce}`);
    const { note, checkpoint, list } = parseListAnswer(answer.bytes);
    const { chains, ...statement } = parseStatusList(textOf(note));
    t.ok(isSignedBy(vkey, ...note.split(/(?<=\n)\n/)));
    t.has(statement, { size: 37, nonce });
    t.ok(note.startsWith(`anchorlog/statuses/v1\n${textOf(checkpoint)}tags ${tags.join(' ')}\n`));
    t.equal(chains[1].backlog, backlog);
    const proven = list.anchors.values();
    for (const [at, count] of Object.values(counts).entries()) {
      const { tag, latest, first, last } = parseStatus(textOf((await call(`${url}v1/status/${tags[at]}`)).json.status));
      const page = parseTimeline(textOf((await call(`${url}v1/timeline/${tags[at]}`)).json.timeline));
      const dates = count <= 16 ? { backlog: page.backlog, took: page.took } : { backlog: 0, took: [] };
      t.strictSame(chains[at], { tag, latest, first, last, ...dates });
      if (count === 0) continue;
      const [index, leaves] = proven.next().value;
      const history = leavesOf(await call(`${url}v1/history/${tags[at]}`));
      t.strictSame([...decodeBundle(leaves)].map(plain), history.slice(count <= 16 ? 0 : -1));
      t.strictSame(hashes[index], plain(latest));
    }
    const indexes = list.anchors.map(([index]) => index);
    t.strictSame(plain(list.path), Buffer.concat(inclusionsPath(indexes, hashes)));
  }

  const many = (count) => range(count, (at) => tagOf(`c${at}`));
  t.equal(chainsIn(await get(`/v1/statuses?tags=${many(64)}`)).length, 64);
  for (const query of [
    many(65),
    [tags[0], tags[0]],
    '',
    `${tags[0]},`,
    'ab',
    `${tags[0]}&nonce=x`,
    `${tags[0]}&tags=a`,
  ])
    isProblem(t, await get(`/v1/statuses?tags=${query}`), 400, 'bad-request');
  isProblem(t, await get('/v1/statuses'), 400, 'bad-request');
});

t.test('a row that is lost from the index gives no false list', { ...levelOnly, ...fullOnly }, async (t) => {
  const { log, token } = await startStack(t, { witnesses: [] });
  const { anchors, get } = api(log, token);
  const chain = sweptWith(0);
  await anchors([...range(3, (index) => anchor(chain, index + 1)), ...range(253, (index) => anchor('b', index + 1))]);
  await log.stop();
  const [putBack, tag] = [keepStore(log), tagOf(chain)];
  const without = async (key) => {
    await log.stop();
    putBack();
    await inStore(log, (store) => store.commit([{ key, value: undefined }]));
    await whenReady(await log.start());
    return get(`/v1/statuses?tags=${tag}`);
  };
  const bytes = Buffer.from(tag, 'hex');
  for (const key of [LOG_LAYOUT.run(bytes, 3), LOG_LAYOUT.tip(bytes)]) isProblem(t, await without(key), 503, 'halted');
});

t.test('an audit and a bundle of 300 chains give the same reports with lists and without', fullOnly, async (t) => {
  const { log, witness, token, policy, env } = await startStack(t);
  const cwd = scratch();
  mkdirSync(join(cwd, 'in'));
  const heads = range(300).flatMap((at) => {
    const [chain, records] = [`c${at}`, aatChain(at % 100 === 0 ? 20 : 3, { chain_id: `c${at}` })];
    writeFileSync(join(cwd, 'in', chain), jsonLines(at === 77 ? records.slice(0, 2) : records));
    return records.map(({ sequence, hash }) => ({ chain, profile: 'aat-ref-1', length: sequence, head: hash }));
  });
  await api(log, token).anchors(heads);
  rmSync(join(cwd, 'in', 'c150'));

  let [asked, giveList] = [];
  let relayed = policy;
  for (const { url } of [log, witness]) {
    const relay = await mockServer(t, async (request, response) => {
      const [, route] = /v1\/(\w+)/.exec(request.url);
      asked[route] = (asked[route] ?? 0) + 1;
      const answer = await call(url + request.url);
      const { status, bytes } = route === 'statuses' ? giveList(answer) : answer;
      response.writeHead(status).end(bytes);
    });
    relayed = relayed.replace(url, relay);
  }
  writeFileSync(join(cwd, 'policy'), relayed);
  const run = (...args) =>
    anchorlog([...args, '--policy', 'policy'], { cwd, env: { ANCHORLOG_TENANT: env.ANCHORLOG_TENANT } });
  const report = async (...args) => {
    const { stdout } = await run('audit', 'in', '--json', ...args);
    t.equal(stdout, `${JSON.stringify(JSON.parse(stdout), null, 2)}\n`, 'it is printed as one string would be');
    return JSON.parse(
      stdout.replace(/"(checked_at|as_of)": \d+|(after|as of) 20[-\d:T]+Z/g, (_, key) => (key ? `"${key}": 0` : '')),
    );
  };

  const withLastLeaf = ([index, leaves]) => [index, encodeBundle([...decodeBundle(leaves)].slice(-1))];
  const edited = (edit) => (answer) => {
    const { note, checkpoint, list } = parseListAnswer(answer.bytes);
    return { status: 200, bytes: encodeListAnswer(note, checkpoint, { ...list, anchors: edit(list.anchors) }) };
  };
  const reports = [];
  for (const [servers, change, requests] of [
    ['that give lists', (answer) => answer, { statuses: 12, status: 0, history: 3, timeline: 3 }],
    ['of an earlier release', () => ({ status: 404, bytes: '' }), { statuses: 4, status: 602, history: 300 }],
    [
      'whose lists are spoilt',
      ({ bytes }) => ({ status: 200, bytes: bytes.fill(0, bytes.length - 9) }),
      { statuses: 4 },
    ],
    ['whose lists have only the last anchors', edited((pairs) => pairs.map(withLastLeaf)), { statuses: 4 }],
    ['whose lists carry more than is due', edited((pairs) => [...pairs, pairs[0]]), { statuses: 4 }],
  ]) {
    [asked, giveList] = [{ status: 0 }, change];
    const live = await report();
    t.has(asked, requests, `servers ${servers}`);
    t.equal((await run('bundle', '--out', 'bundle', '--nonce', nonce)).code, 0);
    const { lists, answers } = parseBundleFile(readFileSync(join(cwd, 'bundle')));
    t.same([lists.length, answers.length], reports.length === 0 ? [10, 2] : [0, 602]);
    reports.push([live, await report('--bundle', 'bundle', '--nonce', nonce)]);
  }
  for (const { chains, missing } of reports[0]) {
    const unverified = chains.filter(({ reason }) => reason).map(({ chain, reason }) => [chain, reason]);
    t.same([chains.length, unverified, missing], [299, [['c77', 'truncated']], [tagOf('c150')]]);
  }
  for (const other of reports.slice(1)) t.equal(JSON.stringify(other), JSON.stringify(reports[0]));
  t.same(readdirSync(cwd).sort(), ['bundle', 'in', 'policy'], 'no partial bundle is left');
});
