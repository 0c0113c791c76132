// Go's sumdb packages and transparency-dev/formats read a real log and mirror. It needs Go, so `npm test` leaves it out.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parsePolicy, verifyCheckpoint } from '../../dist/proofs/index.js';
import { base64, flipped, hex, sha256 } from '../proofs/signing.js';
import { tamperingProxy } from '../support/cli.js';
import { output, ROOT } from '../support/commands.js';
import { anchor, api, range, tagOf } from '../support/log-harness.js';
import { hashLeaf } from '../support/merkle.js';
import { call, startStack } from '../support/servers.js';
import { go } from './programs.js';

t.setTimeout(600_000);
const { log, witness, token, policy } = await startStack(t);
const { anchors, entries } = api(log, token);
const servers = {
  log: { url: log.url, vkey: log.vkey },
  mirror: { url: `${witness.url}/${hex(sha256(log.origin))}`, vkey: witness.vkey },
};
const [tag, tenant] = [tagOf('chain'), tagOf('chain').slice(0, 32)];
const entry = (index) => `entry ${index}`;
const checkpoints = new Map();

// The first leaf is an anchor, and the others are public entries.
for (const size of [1, 2, 255, 256, 257, 512, 777]) {
  t.test(`Go accepts what is served at size ${size}`, async (t) => {
    const before = Math.max(0, ...checkpoints.keys());
    const added = size === 1 ? anchors(anchor('chain', 1)) : entries(range(size - before, (at) => entry(before + at)));
    checkpoints.set(size, (await added).json.checkpoint);

    for (const [name, { url, vkey }] of Object.entries(servers)) {
      const check = (...args) => output(go('check', url, policy, ...args));
      t.equal(await check('checkpoint'), `${size}`, `the ${name}'s checkpoint`);
      t.equal(await check('tiles'), `${size}`, 'tiles');
      for (const index of new Set([1, 255, 256, size - 1].filter((index) => index > 0 && index < size))) {
        const leaf = base64(hashLeaf(Buffer.from(entry(index))));
        t.same([await check('proof', index), await check('inclusion', index)], [leaf, leaf], `proofs of ${index}`);
      }
      for (const [old, note] of checkpoints) t.equal(await check('consistency', note), `${old}`, `from ${old}`);
      t.match(await check('status', vkey, tag), `tag ${tag}\nlatest ${await check('proof', 0)}\n`);
      t.match(await check('status', vkey, tagOf('other')), '\nlatest none\n');
      t.match(await check('roster', vkey, tenant), `tenant ${tenant}\nchains 1\n`);
    }
  });
}

const flipBase64 = (text, position) => base64(flipped(Buffer.from(text, 'base64'), position));
const inText = (change) => (answer) => ({ bytes: change(answer.text) });
const inField = (field, change) => (answer) => ({ json: { ...answer.json, [field]: change(answer.json[field]) } });
const inBytes = ({ bytes }) => ({ bytes: flipped(bytes, 2) });
const inPath = inField('path', (path) => path.with(0, flipBase64(path[0])));
const replacing = (from, to) => (text) => text.replace(from, to);
const inCosignature = (position) => inText(replacing(/(?<=— w\S+ )\S+/, (text) => flipBase64(text, position)));
const inProofPath = replacing(/(?<=index \d+\n).*/, (hash) => flipBase64(hash));

for (const [name, { url, vkey }] of Object.entries(servers)) {
  t.test(`Go refuses the ${name}'s answers once they are damaged`, async (t) => {
    let damage;
    const proxy = await tamperingProxy(t, url, async (path, forward) => {
      const answer = await forward();
      return path.startsWith(damage.route) ? damage.change(answer) : answer;
    });
    for (const [route, change, cause, ...args] of [
      ['/checkpoint', inText(replacing('\n777\n', '\n778\n')), /invalid signature/, 'checkpoint'],
      ['/checkpoint', inCosignature(11), /quorum/, 'checkpoint'],
      ['/checkpoint', inCosignature(20), /quorum/, 'checkpoint'],
      ['/tile/0/001', inBytes, /inconsistent tile/, 'tiles'],
      ['/tile/0/003.p/9', inBytes, /inconsistent tile/, 'tiles'],
      ['/tile/1/000.p/3', inBytes, /inconsistent tile/, 'tiles'],
      ['/tile/entries/002', inBytes, /does not match its tile/, 'tiles'],
      ['/v1/proof', inText(inProofPath), /invalid transparency proof/, 'proof', 256],
      ['/v1/proof', inText(replacing('index 256', 'index 257')), /invalid transparency proof/, 'proof', 256],
      ['/v1/inclusion', inPath, /invalid transparency proof/, 'inclusion', 256],
      ['/v1/consistency', inPath, /invalid transparency proof/, 'consistency', checkpoints.get(255)],
      ['/v1/status', inField('status', replacing('\nfirst ', '\nfirst 1')), /invalid signature/, 'status', vkey, tag],
      ['/v1/status', inField('proof', inProofPath), /invalid transparency proof/, 'status', vkey, tag],
      ['/v1/roster', inField('roster', replacing('chains 1', 'chains 0')), /invalid signature/, 'roster', vkey, tenant],
    ]) {
      damage = { route, change: (answer) => answer };
      const sound = await go('check', proxy, policy, ...args);
      damage = { route, change };
      t.match([sound, await go('check', proxy, policy, ...args)], [{ code: 0 }, { code: 1, stderr: cause }], route);
    }
  });
}

t.test("we accept Go's ML-DSA-44 cosignature, on that checkpoint alone", async (t) => {
  const { text: checkpoint } = await call(`${log.url}/checkpoint`);
  const [vkey, line] = (await output(go('cosign', 'pq.example.org', `${checkpoint.split('\n\n')[0]}\n`))).split('\n');
  const trusted = parsePolicy(
    `log ${log.vkey}\nwitness w ${witness.vkey}\nwitness pq ${vkey}\ngroup g all w pq\nquorum g`,
  );
  t.equal(verifyCheckpoint(`${checkpoint}${line}\n`, trusted).cosigners.length, 2);
  t.throws(() => verifyCheckpoint(checkpoint, trusted), { code: 'no-quorum' });
  t.throws(() => verifyCheckpoint(`${checkpoints.get(512)}${line}\n`, trusted), { code: 'bad-signature' });
});

t.test('Go agrees with the vectors of private anchors and their proofs', async (t) => {
  const read = (name) => readFileSync(join(ROOT, 'vectors', name), 'utf8');
  // Go's parser wants a URL for each witness, which nothing here calls.
  const trusted = read('policy').replace(/^witness .*/m, '$& http://127.0.0.1');
  for (const kind of ['private-anchor', 'file-record-proof']) {
    for (const one of JSON.parse(read(`formats/${kind}.json`)).cases) {
      const { code, stdout } = await go('private', kind, JSON.stringify(one), trusted);
      t.equal(code, one.valid ? 0 : 1, one.name);
      if (one.valid) t.same(stdout.trimEnd().split('\n'), one.output.heads ?? [one.output.record]);
    }
  }
});
