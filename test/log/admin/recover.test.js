import { copyFileSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { originHash } from '../../../dist/proofs/tlog/checkpoint.js';
import { LOG_LAYOUT } from '../../../dist/src/log/log.js';
import { sized } from '../../runner/modes.js';
import { refuses, tamperingProxy } from '../../support/cli.js';
import { anchorlog, output, scratch, until, witnessCommand } from '../../support/commands.js';
import { anchor, api, tagOf } from '../../support/log-harness.js';
import { contentOf, fill, inStore, keepStore } from '../../support/maintenance.js';
import {
  call,
  confirmTokens,
  makeLog,
  makeToken,
  mockServer,
  ORIGIN,
  policyText,
  startStack,
  whenReady,
} from '../../support/servers.js';
import { flipped } from '../../support/trees.js';

const recover = ({ folder }, url) => anchorlog(['recover', folder, '--from', url]);
const atMirror = ({ url }, path) => call(`${url}/${originHash(ORIGIN)}/${path}`);
const headOf = ({ text }) => text.split('\n\n')[0];
const loseStore = ({ folder }) => rmSync(join(folder, 'store'), { recursive: true });
const serveOnce = ({ folder }) => anchorlog(['serve', folder, '--listen', '127.0.0.1:0']);

t.test(
  'a log started from an old backup refuses to sign, recovers from its witness and takes writes again',
  async (t) => {
    const stack = await startStack(t);
    const { log, witness, token } = stack;
    const backup = join(scratch(), 'backup');
    await fill(stack, 0, 300);
    await output(anchorlog(['backup', log.folder, '--out', backup]));
    t.equal(statSync(backup).mode & 0o077, 0, 'only its owner can read it');
    t.notOk(readFileSync(backup).includes(JSON.parse(readFileSync(join(log.folder, 'log.key'))).seed), 'it has no key');
    await fill(stack, 300, 9000);
    const before = headOf(await atMirror(witness, 'checkpoint'));
    await log.stop();

    refuses(t, await anchorlog(['restore', backup, log.folder]), /move it away first/);
    loseStore(log);
    t.match(await anchorlog(['restore', backup, log.folder]), { code: 0, stdout: /Restored 300 leaves/ });
    await log.start();
    await until(() => log.logs.some(({ code }) => code === 'stale'), 'the log to halt');
    t.equal((await api(log, token).entries(['a fork'])).json.code, 'unconfirmed-token');
    t.equal((await call(`${log.url}/readyz`)).json.code, 'halted');
    refuses(t, await recover(log, witness.url), /locked/);
    await log.stop();

    t.match(await recover(log, witness.url), {
      code: 0,
      stdout: /Recovered 9000 leaves; the store has 9300/,
      stderr: /^No tenant's token works[^\n]*\n$/,
    });
    t.notOk(
      await inStore(log, (store) => store.get(LOG_LAYOUT.publishedCheckpoint())),
      'the old checkpoint is not served',
    );
    t.match(await recover(log, witness.url), { code: 0, stdout: /has all/ }, 'again changes nothing');
    t.match(await anchorlog(['fsck', log.folder]), { code: 0, stdout: /^sound/ });
    await whenReady(await confirmTokens(await log.start()));
    t.equal(headOf(await atMirror(witness, 'checkpoint')), before);
    t.equal((await api(log, token).anchors(anchor('c0', 5000))).json.code, 'stale-length', 'the anchors are indexed');
    t.same((await api(log, token).entries(['entry 300', 'new'])).json.indexes, [300, 9300]);
  },
);

t.test('a lost store is recovered whole, and an interrupted recovery is not served', async (t) => {
  const stack = await startStack(t);
  const { log, witness } = stack;
  await fill(stack, 0, 9000);
  await log.stop();
  loseStore(log);
  refuses(t, await serveOnce(log), /used key must not start on an empty one/);

  const lying = (path, change) =>
    tamperingProxy(t, witness.url, async (url, forward) => (url.endsWith(path) ? change(await forward()) : forward()));
  const wrongLeaf = await lying('tile/entries/033', ({ bytes }) => ({ bytes: flipped(bytes, 60) }));
  refuses(t, await recover(log, wrongLeaf), /leaves from 8192 on are not those under its checkpoint/, 1);
  refuses(t, await serveOnce(log), /run "recover"/);
  refuses(
    t,
    await recover(log, await lying('tile/entries/034', ({ bytes }) => ({ bytes: bytes.subarray(0, 500) }))),
    /bundle/,
  );

  t.match(await recover(log, `${witness.url}/${originHash(ORIGIN)}`), { code: 0, stdout: /Recovered 808 leaves/ });
  await whenReady(await log.start());
  t.same((await api(log, await makeToken(log, 'acme')).entries(['new'])).json.indexes, [9000]);
  await log.stop();

  await t.test('also into a new folder that is given the old key, but not under another key', async (t) => {
    const fresh = await makeLog(t);
    refuses(t, await recover(fresh, witness.url), /not signed by this log's key/);
    copyFileSync(join(log.folder, 'log.key'), join(fresh.folder, 'log.key'));
    copyFileSync(join(log.folder, 'policy'), join(fresh.folder, 'policy'));
    t.match(await recover(fresh, witness.url), { code: 0, stdout: /Recovered 9001 leaves/ });
  });
});

t.test('a store that has forked from the mirror is left as it is', async (t) => {
  const stack = await startStack(t);
  const { log, witness } = stack;
  await log.stop();
  const putBack = keepStore(log);
  await whenReady(await log.start());
  await fill(stack, 0, 10);
  await log.stop();
  putBack();
  writeFileSync(join(log.folder, 'policy'), policyText(log, []));
  for (const [from, count] of [
    [100, 5],
    [200, 20],
  ]) {
    await whenReady(await log.start());
    await fill(stack, from, count);
    await log.stop();
    const before = await contentOf(log);
    refuses(t, await recover(log, witness.url), /forked/, 1);
    t.same(await contentOf(log), before);
  }
});

for (const uploaded of sized(t, 'a drop with leaves at the mirror', { short: [0], full: [0, 8192] })) {
  t.test(`a pending checkpoint is dropped, with ${uploaded} of its leaves at the mirror`, async (t) => {
    const stack = await startStack(t);
    const { log, witness, token } = stack;
    await fill(stack, 0, 256);
    const status = async () =>
      (await atMirror(witness, `v1/status/${tagOf('c0')}`)).json.status.match(/latest .*\nfirst .*\nlast .*/)[0];
    const before = await status();
    await log.stop();
    const putBack = keepStore(log);

    const cutOff = await mockServer(t, async (request, response, body) => {
      const held = await api(witness).metric(`anchorlog_tree_size{origin="${ORIGIN}"}`);
      const isLate = request.url === '/add-entries' && body.length > 1000 && held >= 256 + uploaded;
      const { status, bytes } = isLate ? { status: 503 } : await call(witness.url + request.url, { body });
      response.writeHead(status).end(bytes);
    });
    writeFileSync(join(log.folder, 'policy'), policyText(log, [{ ...witness, url: cutOff }]));
    await whenReady(await log.start());
    await api(log, token).anchors(
      Array.from({ length: 9000 }, (_, step) => anchor(`c${step % 9}`, 1000 + step)),
      '?wait=stored',
    );
    const sizeIs = async (name, size) =>
      (await api(witness).metric(`anchorlog_${name}_size{origin="${ORIGIN}"}`)) === size;
    await until(async () => (await sizeIs('pending', 9256)) && sizeIs('tree', 256 + uploaded), 'the upload to stall');
    await log.stop('SIGKILL');
    putBack();
    writeFileSync(join(log.folder, 'policy'), policyText(log, [witness]));

    refuses(t, await recover(log, witness.url), /has seen size 9256[^]*drop-pending/, 1);
    refuses(t, await witnessCommand(['drop-pending', witness.folder]), /locked/);
    await witness.stop();
    const said = await output(witnessCommand(['drop-pending', witness.folder]));
    t.match(JSON.parse(readFileSync(said.match(/kept in (.*)/)[1])), { kind: 'dropped', checkpoint: /\n9256\n/ });
    t.match(await output(witnessCommand(['drop-pending', witness.folder])), /Nothing is pending/);
    t.match(await output(witnessCommand(['fsck', witness.folder])), /^sound: .* 256 leaves/);

    await witness.start();
    t.equal(await status(), before, 'its times are kept');
    t.equal((await recover(log, witness.url)).code, 0);
    await whenReady(await confirmTokens(await log.start()));
    t.match(await api(log, token).anchors([anchor('c8', 1), anchor('c0', 300)]), {
      status: 200,
      json: { indexes: [256, 257] },
    });
  });
}

t.test('a restored log waits for every witness, also for one that the quorum can do without', async (t) => {
  const stack = await startStack(t, { witnesses: [{ name: 'a' }, { name: 'b' }], quorum: 'a' });
  const { log, witnesses, token } = stack;
  await fill(stack, 0, 5);
  await Promise.all([log.stop(), witnesses[1].stop()]);
  loseStore(log);
  t.match(await recover(log, witnesses[0].url), { code: 0, stderr: /takes no write until this witness answers.*b:/ });
  await log.start();
  await until(
    () =>
      log.logs.some(({ msg }) => msg.startsWith('witness is not cosigning')) &&
      log.logs.some(({ msg }) => msg === 'witness is cosigning'),
  );
  t.equal((await call(`${log.url}/readyz`)).status, 503);
  await witnesses[1].start();
  await whenReady(log);
  t.equal((await api(log, token).entries(['x'])).status, 401, 'tokens are not among the leaves');
  await fill({ log, token: await makeToken(log, 'acme') }, 5, 5);
  await Promise.all([log.stop(), witnesses[1].stop()]);
  t.ok(await whenReady(await log.start()), 'but only until its first write');
});

t.test('backups of a log with no witness', async (t) => {
  const stack = await startStack(t, { witnesses: [] });
  const [backup, folder] = [join(scratch(), 'backup'), join(scratch(), 'log')];
  await fill(stack, 0, 20);
  let writing = true;
  const writer = (async () => {
    for (let from = 20; writing; from += 20) await fill(stack, from, 20);
  })();
  await output(anchorlog(['backup', stack.log.folder, '--out', backup]));
  writing = false;
  await writer;
  refuses(t, await anchorlog(['backup', stack.log.folder, '--out', backup]), /never overwrites/);
  const { port } = JSON.parse(readFileSync(join(stack.log.folder, 'control.json')));
  t.equal((await call(`http://127.0.0.1:${port}/backup`, { body: '', token: stack.log.operatorToken })).status, 401);
  await stack.log.stop();

  const key = ['--key', join(stack.log.folder, 'log.key')];
  const bytes = readFileSync(backup);
  for (const spoilt of [
    bytes.subarray(0, -1),
    bytes.subarray(0, 5000),
    flipped(bytes, 5000),
    Buffer.concat([bytes, bytes]),
  ]) {
    writeFileSync(`${backup}.bad`, spoilt);
    refuses(t, await anchorlog(['restore', `${backup}.bad`, folder, ...key]), /cut short or damaged/);
  }
  refuses(t, await anchorlog(['restore', stack.policyFile, folder]), /not a backup/);
  refuses(t, await anchorlog(['restore', backup, folder]), /--key/);
  refuses(
    t,
    await anchorlog(['restore', backup, folder, '--key', join((await makeLog(t)).folder, 'log.key')]),
    /another key/,
  );
  t.notOk(existsSync(join(folder, 'log.key')) || existsSync(join(folder, 'store')), 'a refusal leaves nothing');
  refuses(t, await anchorlog(['restore', backup, folder, ...key]), /latest policy with --policy/);
  t.equal(
    (await anchorlog(['restore', backup, folder, ...key, '--policy', stack.policyFile])).code,
    0,
    'one made under load is sound',
  );
  refuses(t, await serveOnce({ folder }), /the quorum is none, the store is a copy or from a backup.*confirm-copy/);

  const [last, other] = [`${backup}.last`, join(scratch(), 'log')];
  await output(anchorlog(['backup', stack.log.folder, '--out', last, '--with-key']));
  await output(anchorlog(['restore', last, other, '--nothing-signed-since']));
  const moved = (await contentOf({ folder: other })).filter(({ key }) => !key.toString().startsWith('copy/'));
  t.same(moved, await contentOf(stack.log), 'a stopped log moves whole');
});

t.test('a copy that was found to be old does not forget it when the witness that knew is down', async (t) => {
  const stack = await startStack(t, { witnesses: [{ name: 'a' }, { name: 'b' }], quorum: 'a' });
  const {
    log,
    witnesses: [a, b],
    token,
  } = stack;
  await log.stop();
  const putBack = keepStore(log);
  await whenReady(await log.start());
  await a.stop();
  await api(log, token).add('seen by b alone');
  await until(async () => /\n1\n/.test((await atMirror(b, 'checkpoint')).text), 'b to cosign');
  await log.stop('SIGKILL');
  putBack();
  await Promise.all([a.start(), log.start()]);
  await until(() => log.logs.some(({ code }) => code === 'stale'), 'the log to halt');
  await Promise.all([log.stop(), b.stop()]);

  await log.start();
  await until(() =>
    ['witness is not', 'witness is cosigning'].every((start) => log.logs.some(({ msg }) => msg.startsWith(start))),
  );
  t.equal((await api(log, token).add('a fork')).status, 503);
});
