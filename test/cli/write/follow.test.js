import { appendFileSync, closeSync, openSync, readFileSync, truncateSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly, sized } from '../../runner/modes.js';
import { jsonLines } from '../../support/chains.js';
import { chainOf, fileOf, refuses, tamperingProxy, verifyJson } from '../../support/cli.js';
import { anchorlog } from '../../support/commands.js';
import { startFollower } from '../../support/follower.js';
import { call, makeToken, startStack } from '../../support/servers.js';

const stack = await startStack(t);
const BY_COUNT = ['--interval', '1h'];
const AT_ONCE = ['--interval', '0'];
const asLines = (chain) => ['--profile', 'lines', '--chain', chain];
const text = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => `line ${from + index}\n`).join('');

async function lengths(chain, { env } = stack) {
  const { stdout } = await anchorlog(['history', chain, '--json'], { env });
  return JSON.parse(stdout).anchors.map(({ length }) => length);
}

function overwrite(path, position, bytes) {
  const descriptor = openSync(path, 'r+');
  writeSync(descriptor, bytes, position);
  closeSync(descriptor);
}

t.test('by count, at a stop, and after its own restart', async (t) => {
  const records = chainOf('count', 12);
  const file = fileOf(records.slice(0, 1));
  const receipt = join(stack.folder, 'receipt');
  const first = startFollower(t, { ...stack, fresh: true }, file, '--every', 3, ...BY_COUNT, '--receipt', receipt);
  await first.reaches(1);
  appendFileSync(file, jsonLines(records.slice(1, 7)));
  await first.reaches(6);
  appendFileSync(file, jsonLines(records.slice(7, 9)).slice(0, -30));
  t.match(await first.stop('SIGINT'), { code: 0, stderr: /line 9 is unfinished/ });
  t.same(await lengths('count'), [1, 3, 6, 8]);
  t.equal(readFileSync(receipt, 'utf8'), first.lines.at(-1).proof);

  const second = startFollower(t, { ...stack, fresh: true }, file, '--every', 3);
  t.hasStrict(await second.reaches(8), { added: 0, chain: 'count', profile: 'aat-ref-1' });
  appendFileSync(file, jsonLines(records.slice(8, 9)).slice(-30) + jsonLines(records.slice(9, 11)));
  await second.reaches(11);
  await second.stop('SIGKILL');
  t.same(await lengths('count'), [1, 3, 6, 8, 9, 11], 'with only --every, the tail is anchored too');
  t.hasStrict(await verifyJson(stack, readFileSync(file), 'count'), { code: 0, covered: 11 });

  truncateSync(file, jsonLines(records.slice(0, 10)).length);
  refuses(t, await startFollower(t, stack, file).ended, /truncated/, 1);
});

t.test('an empty file waits for the record that names it', async (t) => {
  const file = fileOf('');
  const [follower, idle] = [startFollower(t, stack, file), startFollower(t, stack, file)];
  await Promise.all([follower.says(/Waiting/), idle.says(/Waiting/)]);
  t.hasStrict(await idle.stop(), { code: 0 });
  appendFileSync(file, jsonLines(chainOf('named-late', 2)));
  t.hasStrict(await follower.reaches(2), { chain: 'named-late' });
  t.hasStrict(await follower.stop(), { code: 0 });
});

t.test('a backlog of more anchors than one request takes', fullOnly, async (t) => {
  const file = fileOf(text(1, 10_005));
  const follower = startFollower(t, stack, file, ...asLines('backlog'), '--every', 1);
  await follower.reaches(10_005);
  t.same(
    await lengths('backlog'),
    Array.from({ length: 10_005 }, (_, index) => index + 1),
  );
  t.hasStrict(await follower.stop(), { code: 0 });
});

t.test('two followers of one file', fullOnly, async (t) => {
  const file = fileOf(text(1, 1));
  const [two, three] = [2, 3].map((every) =>
    startFollower(t, stack, file, ...asLines('pair'), '--every', every, ...BY_COUNT),
  );
  await Promise.all([two.reaches(1), three.reaches(1)]);
  appendFileSync(file, text(2, 2));
  await two.reaches(2);
  appendFileSync(file, text(3, 3));
  await three.reaches(3);
  appendFileSync(file, text(4, 4));
  await two.reaches(4);
  appendFileSync(file, text(5, 5));
  t.hasStrict(await Promise.all([two.stop(), three.stop()]), [{ code: 0 }, { code: 0 }]);
  t.same(await lengths('pair'), [1, 2, 3, 4, 5]);
});

t.test('a conflict stops it if the file is not what was anchored, or nothing explains it', async (t) => {
  const file = fileOf(text(1, 1));
  const follower = startFollower(t, stack, file, ...asLines('rival'), ...AT_ONCE);
  await follower.reaches(1);
  await anchorlog(['anchor', fileOf(`${text(1, 1)}other\n`), ...asLines('rival')], stack);
  appendFileSync(file, text(2, 3));
  refuses(t, await follower.ended, /replaced/, 1);

  const conflict = { status: 409, json: { code: 'head-conflict' } };
  const url = await tamperingProxy(t, stack.log.url, (path, forward) =>
    path === '/v1/anchors' ? conflict : forward(),
  );
  refuses(t, await startFollower(t, stack, file, ...asLines('refused'), '--log', url).ended, /head-conflict/, 1);
});

const long = text(1, 30_000);
const editAndAppend = (position) => (file) => {
  overwrite(file, position, 'X');
  appendFileSync(file, 'more\n');
};
const EDITS = [
  ['a cut', 'shrank', (file) => truncateSync(file, 0)],
  ['an edit in the middle', 'rewritten', (file) => overwrite(file, long.length >> 1, 'X')],
  ['an edit at the start with an append', 'rewritten', editAndAppend(0)],
  ['an edit at the end with an append', 'rewritten', editAndAppend(long.length - 2)],
];
for (const [name, reason, change] of sized(t, 'further edits', { short: EDITS.slice(0, 2), full: EDITS })) {
  t.test(`${name} is reported as a loss, and nothing more is anchored to that generation`, async (t) => {
    const file = fileOf(long);
    const follower = startFollower(t, stack, file, ...asLines(name), ...AT_ONCE);
    await follower.reaches(30_000);
    change(file);
    await follower.says(new RegExp(`Lost: .*${reason}.* No file holds all of ${name}\\.`));
    t.hasStrict(await follower.stop(), { code: 1 });
    t.same(await lengths(`${name}#1`), [30_000]);
  });
}

t.test('a JSON array and a bad record stop it', async (t) => {
  async function stopsAt(chain, start, change, cause) {
    const [first, second, third] = chainOf(chain, 3).map((record) => JSON.stringify(record));
    const file = fileOf(start(first));
    const follower = startFollower(t, stack, file, ...AT_ONCE);
    await follower.reaches(1);
    change(file, second, third);
    refuses(t, await follower.ended, cause, 1);
    t.same(await lengths(chain), [1]);
  }
  const grow = (file, record) => overwrite(file, readFileSync(file).length - 1, `,${record}]`);
  await stopsAt('array', (record) => `[${record}]`, grow, /needs JSON Lines/);
  await stopsAt('gap', String, (file, _, third) => appendFileSync(file, third), /sequence-mismatch/);
  await stopsAt('broken', String, (file, one) => appendFileSync(file, `{"a":1,}\n${one}\n`), /schema/);
});

t.test('a token that is refused or revoked stops it', async (t) => {
  const file = fileOf(text(1, 1));
  const start = (token) =>
    startFollower(t, stack, file, ...asLines('token'), ...AT_ONCE, '--token-file', fileOf(token));
  refuses(t, await start(await makeToken(stack.log, 'acme', ['publish'])).ended, /403/);
  const token = await makeToken(stack.log, 'acme');
  const follower = start(token);
  await follower.reaches(1);
  const { id } = (await call(`${stack.log.url}/v1/token`, { token })).json;
  await call(`${stack.log.url}/v1/tokens/${id}`, { method: 'DELETE', token: stack.log.operatorToken });
  appendFileSync(file, text(2, 2));
  refuses(t, await follower.ended, /401/);
});

t.test('outages of the log and of the witness', async (t) => {
  const stack = await startStack(t, { config: { publish_wait_seconds: 0.2 } });
  const file = fileOf(text(1, 2));
  await stack.log.takeDown();
  const follower = startFollower(t, stack, file, ...asLines('outage'), ...AT_ONCE, '--every', 2);
  await follower.says(/away/);
  await stack.log.start();
  await follower.reaches(2);

  await stack.log.takeDown();
  appendFileSync(file, text(3, 3));
  await follower.says(/away[^]*back\.\n[^]*away/);
  appendFileSync(file, text(4, 7));
  await stack.log.start();
  await follower.reaches(7);
  t.equal(follower.stderr.match(/is away/g).length, 2, 'it says so once for each outage');

  await stack.witness.takeDown();
  appendFileSync(file, text(8, 8));
  await follower.reaches(8, false);
  const unwitnessed = startFollower(t, stack, fileOf(text(1, 1)), ...asLines('unwitnessed'));
  await unwitnessed.reaches(1, false);
  t.match(await unwitnessed.stop(), { code: 3, stderr: /not seen witnessed/ });
  await stack.witness.start();
  await follower.reaches(8);
  t.same(await lengths('outage', stack), [2, 3, 4, 6, 7, 8]);

  await stack.log.takeDown();
  appendFileSync(file, text(9, 9));
  refuses(t, await follower.stop(), /may not be anchored/);
});
