import { randomBytes } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { nameKey } from '../../dist/src/records/storage/name-rows.js';
import { ANCHORLOG, anchorlog, output, scratch, serve, until, WITNESS } from '../support/commands.js';
import { event, isOnDisk, member } from '../support/hosted.js';
import { anchor, api, isProblem, openLog, range, tagOf } from '../support/log-harness.js';
import { inStore, keepStore } from '../support/maintenance.js';
import { levelOnly, needsPostgres, startPostgres } from '../support/postgres.js';
import { confirmTokens, call, makeLog, startStack, twinOf, whenReady } from '../support/servers.js';
import { unpack } from '../stored/pack.js';

const list = ({ url }, token, query = '') => call(`${url}/v1/chain-names${query}`, { token });
const namesAt = async (log, token) => (await list(log, token)).json.chains.map(({ name }) => name);
const listed = (name, length, profile = 'lines') => ({ tag: tagOf(name), name, profile, length });
const keyOf = (name) => nameKey(Buffer.from(tagOf(name), 'hex'));
const run = (...args) => output(anchorlog(args));

/** Gives a function that tells how many names were read from the store and written to it since its last call. */
function countNames(store) {
  const [getMany, commit] = [store.getMany.bind(store), store.commit.bind(store)];
  const namesIn = (keys) => keys.filter((key) => key.toString('latin1').startsWith('name/')).length;
  let counts = { reads: [], written: 0 };
  store.getMany = (keys) => {
    if (namesIn(keys) > 0) counts.reads.push(namesIn(keys));
    return getMany(keys);
  };
  store.commit = (writes, condition) => {
    const all = [...writes];
    counts.written += namesIn(all.map(({ key }) => key));
    return commit(all, condition);
  };
  return () => {
    const seen = counts;
    counts = { reads: [], written: 0 };
    return seen;
  };
}

t.test('a tenant lists its chains, hosted or not, in roster order and in pages', async (t) => {
  const { log, token } = await startStack(t, { witnesses: [] });
  const { anchors, size } = api(log, token);
  t.strictSame((await list(log, token)).json, { chains: [], next: null });
  const names = range(1998, (index) => `chain é/${index}`);
  await anchors(names.map((name) => anchor(name, 1)));
  await anchors(anchor(names[5], 7));
  const other = await member(log, { tenant: 'other' });
  await other.ask('/v1/anchors', { json: anchor('theirs', 1) });
  t.strictSame(await namesAt(log, other.token), ['theirs']);
  t.equal(await size(), 2000, 'a name adds no leaf, and starts no _events');

  const user = await member(log);
  await user.append('hosted', [event(), event()]);
  const limited = await member(log, { scopes: ['anchor'], chains: ['hosted', 'never', names[1500], names[5]] });
  const publisher = await member(log, { scopes: ['publish'] });
  const before = await size();
  const first = (await list(log, token)).json;
  const second = (await list(log, token, `?cursor=${first.next}`)).json;
  t.strictSame([first.chains.length, second.chains.length, second.next], [1000, 1000, null]);
  const all = [...first.chains, ...second.chains];
  const wanted = names.map((name, index) => listed(name, index === 5 ? 7 : 1));
  t.equal(JSON.stringify(all.slice(0, 1998)), JSON.stringify(wanted));
  t.strictSame(
    all
      .slice(1998)
      .map(({ name }) => name)
      .sort(),
    ['_events', 'hosted'],
  );
  const roster = await call(`${log.url}/v1/roster/${tagOf('a').slice(0, 32)}/tags`);
  t.equal(all.map(({ tag }) => tag).join(''), roster.bytes.toString('hex'));
  t.strictSame((await list(log, token, '?cursor=2000')).json, { chains: [], next: null });

  const own = [wanted[5], wanted[1500], listed('hosted', 2, 'aat-ref-1')];
  t.strictSame((await list(log, limited.token)).json, { chains: own, next: null }, 'a limited token');
  isProblem(t, await list(log, token, '?cursor=x'), 400, 'bad-request');
  isProblem(t, await list(log, publisher.token), 403, 'missing-scope');
  t.equal(await size(), before, 'no event, not even of the refusal');
});

t.test('the list is of the published checkpoint', async (t) => {
  const { log, witness, token } = await startStack(t);
  const { anchors } = api(log, token);
  await anchors(anchor('a', 1));
  await witness.stop();
  await anchors([anchor('a', 2), anchor('b', 1)], '?wait=stored');
  const limited = await member(log, { chains: ['a', 'b'] });
  for (const one of [token, limited.token]) t.strictSame((await list(log, one)).json.chains, [listed('a', 1)]);
});

t.test('a name is written once, and read once after a start', levelOnly, async (t) => {
  const made = await makeLog(t);
  let server = await openLog(t, made);
  let counts = countNames(server.store);
  const grow = (length) => server.anchors(range(50, (index) => anchor(`c${index}`, length)));
  await grow(1);
  t.strictSame(counts(), { reads: [], written: 50 });
  for (const length of [2, 2, 3]) await grow(length);
  t.strictSame(counts(), { reads: [], written: 0 });
  await server.anchors([anchor('twice', 1), anchor('twice', 2)]);
  isProblem(t, await server.anchors([anchor('refused', 1), anchor('twice', 3, { after: null })]), 409, 'head-conflict');
  t.strictSame(counts(), { reads: [], written: 1 });

  await server.close();
  server = await openLog(t, made);
  counts = countNames(server.store);
  await grow(4);
  t.strictSame(counts(), { reads: [50], written: 0 }, 'in one call');
  await grow(5);
  t.strictSame(counts(), { reads: [], written: 0 });

  await server.store.commit([{ key: keyOf('c0'), value: Buffer.from('damaged') }]);
  t.equal((await namesAt(server, server.token))[0], null);
  counts();
  await grow(6);
  t.equal(counts().written, 1, 'one that a listing found damaged is stored again');
  t.equal((await namesAt(server, server.token))[0], 'c0');
});

t.test('names are encrypted, and outlast a backup and each rotation', levelOnly, async (t) => {
  const { log, token } = await startStack(t, { witnesses: [], config: { log_level: 'debug' } });
  const names = range(2, () => randomBytes(24).toString('hex'));
  await api(log, token).anchors(names.map((name) => anchor(name, 1)));
  t.strictSame(await namesAt(log, token), names);
  const backup = join(scratch(), 'backup');
  await run('backup', log.folder, '--out', backup, '--with-key');
  await log.stop();
  for (const name of names) {
    const places = [readFileSync(backup), JSON.stringify(log.logs)].map((place) => place.includes(name));
    t.strictSame([isOnDisk(log, name), ...places], [false, false, false]);
  }

  const restore = async (masterKey) => {
    const folder = join(scratch(), 'restored');
    await run('restore', backup, folder, '--nothing-signed-since');
    if (masterKey) cpSync(masterKey, join(folder, 'master.key'));
    return confirmTokens({ folder, operatorToken: log.operatorToken, ...(await serve(t, ANCHORLOG, folder)) });
  };
  t.strictSame(await namesAt(await restore(join(log.folder, 'master.key')), token), names, 'restored');

  const keyless = await restore();
  t.strictSame(await namesAt(keyless, token), [null, null], 'restored without master.key');
  t.equal((await api(keyless, token).anchors(anchor(names[0], 2))).status, 200);
  t.strictSame(await namesAt(keyless, token), [names[0], null], 'the next anchor brings a name back');
  await keyless.stop();
  t.match(await run('fsck', keyless.folder), /^sound/);
  await run('rotate-master-key', keyless.folder);
  const again = await serve(t, ANCHORLOG, keyless.folder);
  t.strictSame((await api(again, token).anchors(anchor(names[1], 1))).json.indexes, [1]);
  t.strictSame(await namesAt(again, token), names, 'and so does an anchor that is sent again');

  const sealed = await inStore(log, (store) => store.get(keyOf(names[0])));
  t.ok(isOnDisk(log, sealed));
  await run('rotate-master-key', log.folder);
  t.notOk(isOnDisk(log, sealed), 'what the old master key sealed is gone from the files');
  const [vkey] = /\S+\+[0-9a-f]{8}\+[\w+/=]+/.exec(await run('rotate-key', log.folder));
  writeFileSync(join(log.folder, 'policy'), `log ${vkey}\nlog ${log.vkey}\nquorum none\n`);
  t.match(await run('fsck', log.folder), /^sound/);
  await whenReady(await log.start());
  t.strictSame(await namesAt(log, token), names, 'after both rotations');
});

t.test('a chain that was recovered from a mirror gets its name at its next anchor', levelOnly, async (t) => {
  const { log, witness, token } = await startStack(t);
  const { anchors } = api(log, token);
  await anchors(anchor('early', 1));
  await log.stop();
  const putBack = keepStore(log);
  await whenReady(await log.start());
  await anchors(anchor('late', 1));
  await log.stop();
  putBack();
  await run('recover', log.folder, '--from', witness.url);
  await whenReady(await confirmTokens(await log.start()));
  await until(async () => (await namesAt(log, token)).length === 2, 'the recovered tree');
  t.strictSame(await namesAt(log, token), ['early', null]);
  await anchors(anchor('late', 2));
  t.strictSame(await namesAt(log, token), ['early', 'late']);
});

t.test('a chain that release 0.1.0 anchored gets its name at its next anchor', async (t) => {
  const folder = scratch();
  unpack(readFileSync(join(import.meta.dirname, '../stored/0.1.0.json.gz')), folder);
  const read = (path) => readFileSync(join(folder, path), 'utf8');
  const witness = await serve(t, WITNESS, join(folder, 'witness'));
  writeFileSync(join(folder, 'log/policy'), read('log/policy').replace(/^(witness .*)http.*$/m, `$1${witness.url}`));
  const log = await serve(t, ANCHORLOG, join(folder, 'log'));
  await whenReady(log);
  const token = read('token');
  const chains = () => anchorlog(['chains'], { env: { ANCHORLOG_URL: log.url, ANCHORLOG_TOKEN: token } });

  const before = await chains();
  t.strictSame([before.code, before.stdout.split('\n').sort()], [0, ['', '_events', 'hosted', 'thoughts']]);
  t.match(before.stderr, /^2 chains have no name yet.* next anchor/);
  const [{ tag, name, profile, length }] = (await list(log, token)).json.chains;
  t.strictSame([tag, name, length], [tagOf('orders'), null, 6]);
  t.equal((await api(log, token).anchors(anchor('orders', 7, { profile }))).status, 200);
  t.match(await chains(), { stdout: /^orders\n/, stderr: /^1 chain has no name yet/ });
});

t.test('processes on one database share names', needsPostgres, async (t) => {
  const { log, token } = await startStack(t, { witnesses: [], database: (await startPostgres(t)).url });
  const twin = await twinOf(t, log).start();
  await whenReady(twin);
  const names = range(40, (index) => `chain ${index}`);
  const send = (server, length) => names.map((name) => api(server, token).anchors(anchor(name, length)));
  const answers = await Promise.all([...send(log, 1), ...send(twin, 1)]);
  t.ok(answers.every(({ status }) => status === 200));
  await Promise.all(send(twin, 2));
  for (const server of [log, twin]) t.strictSame((await namesAt(server, token)).sort(), names.toSorted());

  for (const server of [log, twin]) await server.stop();
  await run('rotate-master-key', log.folder);
  t.match(await run('fsck', log.folder), /^sound/);
  cpSync(join(log.folder, 'master.key'), join(twin.folder, 'master.key'));
  await whenReady(await twin.start());
  t.strictSame((await namesAt(twin, token)).sort(), names.toSorted(), 'after a rotation');
});
