import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ml_dsa44 } from '@noble/post-quantum/ml-dsa.js';
import t from 'tap';
import { parsePolicy, verifyCheckpoint, verifyOffline } from '../../../dist/proofs/index.js';
import * as portable from '../../../dist/proofs/portable-ml-dsa.js';
import { parseCheckpoint } from '../../../dist/proofs/tlog/checkpoint.js';
import { noteKeyOf } from '../../../dist/proofs/tlog/keys.js';
import { checkLogSignature } from '../../../dist/proofs/tlog/trust.js';
import { policyWarnings } from '../../../dist/src/client/policy-warnings.js';
import * as native from '../../../dist/src/crypto/ml-dsa.js';
import { checkWithNode } from '../../../dist/src/crypto/ed25519.js';
import { jsonLines } from '../../support/chains.js';
import { output, ROOT, run, scratch, until } from '../../support/commands.js';
import { openLog } from '../../support/log-harness.js';
import { mlDsaHolder } from '../../support/ml-dsa.js';
import { makeLog, mockServer } from '../../support/servers.js';
import { base64, checkpointText, keyHolder, sha256, signatureLine, vkeyOf } from '../signing.js';
import { CHAIN, verifyAgainst, KEYS } from '../verdict/servers.js';
import { audit, FULL, gather, LEAVES, outcomeOf, server } from '../verdict/tenant.js';

const { log, a } = KEYS;
// One operator's two keys share a name.
const pq = mlDsaHolder('a');
const policyText = (rule) =>
  `log ${log.logVkey}\nwitness a ${a.witnessVkey}\nwitness pq ${pq.witnessVkey}\n` + `group g ${rule}\nquorum g\n`;
const [alone, both, either] = ['all pq', 'all a pq', 'any a pq'].map((rule) => parsePolicy(policyText(rule)));
const text = checkpointText('log', 5, sha256('root'));
const signed = (body, ...lines) => `${body}\n${log.sign(body)}${lines.join('')}`;
const cosignersOf = ({ cosigners }) => cosigners.map(({ witness, time }) => `${witness.name} ${time}`);

t.test('an ML-DSA-44 cosignature counts', async (t) => {
  const line = pq.cosign(text, 7);
  const note = signed(text, line, a.cosign(text, 8));
  t.same(cosignersOf(verifyCheckpoint(note, both)), ['a 8', 'pq 7']);
  t.same(cosignersOf(checkLogSignature(parseCheckpoint(note), both, checkWithNode)), ['a 8', 'pq 7']);
  t.same(cosignersOf(verifyCheckpoint(signed(text, pq.cosign(text, 0)), alone)), ['pq 0'], 'with no time');
  t.same(cosignersOf(verifyCheckpoint(signed(`${text}more\n`, line), alone)), ['pq 7'], 'whatever the extension');
  t.throws(() => verifyCheckpoint(signed(text, line, line), both), { code: 'no-quorum' });
  t.throws(() => verifyCheckpoint(signed(text, a.cosign(text)), alone), { code: 'no-quorum' });
});

t.test('every field of its message matters', async (t) => {
  const bytes = Buffer.from(pq.cosign(text).split(' ')[2], 'base64');
  const others = { label: 'subtree/v2\n\0', name: 'b', time: 1001, origin: 'gol', start: 4, end: 6 };
  for (const line of [
    ...Object.entries({ ...others, root: base64(sha256()) }).map(([key, value]) =>
      pq.cosign(text, 1000, { [key]: value }),
    ),
    pq.cosign(text, 2n ** 63n),
    ...[5, 12, 76, bytes.length - 1].map((length) => signatureLine('a', bytes.subarray(0, length))),
    signatureLine('a', bytes, Buffer.of(0)),
    ...[0, 0xff].map((byte) => signatureLine('a', bytes.subarray(0, 12), Buffer.alloc(2420, byte))),
  ]) {
    t.throws(() => verifyCheckpoint(signed(text, line), alone), { code: 'bad-signature' });
  }
});

t.test('names and origins must fit their length byte', async (t) => {
  const check = (origin) => {
    const [signer, body] = [keyHolder(origin), checkpointText(origin, 5, sha256())];
    const policy = parsePolicy(`log ${signer.logVkey}\nwitness pq ${pq.witnessVkey}\nquorum pq\n`);
    return verifyCheckpoint(`${body}\n${signer.sign(body)}${pq.cosign(body)}`, policy);
  };
  t.equal(check(`${'é'.repeat(127)}x`).size, 5);
  t.throws(() => check('é'.repeat(128)), { code: 'bad-signature' });
  for (const [line, message] of [
    [`witness w ${vkeyOf('é'.repeat(128), 6, pq.publicKey)}`, /name of over 255 bytes/],
    [`witness w ${vkeyOf('w', 6, a.publicKey)}`, /has 32 bytes/],
    [`witness w ${vkeyOf('w', 4, pq.publicKey)}`, /not a sound Ed25519/],
    [`witness w ${pq.witnessVkey}\nwitness v ${vkeyOf('v', 6, pq.publicKey)}`, /listed twice/],
    [`log ${pq.witnessVkey}`, /ML-DSA-44 key \(type 0x06\), where a log's key/],
  ]) {
    t.throws(() => parsePolicy(`${line}\nquorum none\n`), { code: 'malformed', message });
  }
});

/** The mirror `a`, whose checkpoints also bear the ML-DSA-44 cosignature. */
async function dual(leaves, time = 1000) {
  const mirror = server('a', leaves);
  const plain = await mirror.checkpoint();
  const checkpoint = plain + pq.cosign(plain, time);
  const status = async (...question) => ({ ...(await mirror.status(...question)), checkpoint });
  return { ...mirror, status, checkpoint: async () => checkpoint };
}
const mirror = await dual(LEAVES);
const sources = { a: mirror, pq: mirror, log: server('log', LEAVES) };

t.test('such a witness vouches, and answers through a scan', async (t) => {
  t.capture(Date, 'now', () => 1_100_000);
  t.has(await verifyAgainst(CHAIN, sources, { policy: both }), {
    verdict: 'verified',
    answered: ['log', 'a', 'pq'],
  });
  for (const policy of [alone, either]) {
    t.equal(outcomeOf(await audit(FULL, sources, { policy })), 'verified');
    const report = await verifyAgainst(CHAIN, { ...sources, pq: undefined }, { policy });
    t.has(report, { reason: 'no-answer', silent: ['pq'] });
    t.match(report.not_checked.join(), /ML-DSA-44 key signs no statuses/);
  }
  t.equal(outcomeOf(await verifyAgainst(CHAIN, { a: server('a', LEAVES) }, { policy: both })), 'not-anchored');
  t.throws(() => noteKeyOf(alone.witnesses[1].key), { code: 'bad-argument' });

  const { file: bundle, nonce } = await gather(sources, { policy: both });
  const offline = (policy) =>
    verifyOffline([Buffer.from(jsonLines(CHAIN))], { policy, tenant: 'acme', chain: 'ach_1', bundle, nonce });
  t.same([outcomeOf(await offline(both)), outcomeOf(await offline(either))], ['verified', 'stale']);

  t.match((await policyWarnings(either, true)).join(), /without a mirror, by pq \(an ML-DSA-44 key/);
  t.notMatch((await policyWarnings(both, true)).join(), /without a mirror/);
});

t.test('a scan takes its checkpoint for the latest only if it is dated', async (t) => {
  t.capture(Date, 'now', () => 1_100_000);
  const scan = async (records, source, options) =>
    outcomeOf(
      await verifyAgainst(records, { pq: source, log: sources.log }, { policy: alone, scan: true, ...options }),
    );
  t.equal(await scan(CHAIN, mirror), 'verified');
  t.equal(await scan(CHAIN.slice(0, 6), mirror), 'truncated');
  t.equal(await scan(CHAIN, mirror, { maxAge: 99 }), 'stale');
  t.equal(await scan(CHAIN, await dual(LEAVES, 0), { maxAge: 2 ** 40 }), 'no-answer');
});

t.test('the log collects both cosignatures of one URL, and no undated one', async (t) => {
  let time = 0;
  const routes = [];
  const url = await mockServer(t, (request, response, body) => {
    routes.push(request.url);
    const note = `${body.toString().split('\n\n')[1]}\n`;
    response.end(pq.cosign(note, time) + a.cosign(note));
  });
  const witnesses = Object.entries({ a, pq }).map(([name, { witnessVkey }]) => ({ name, vkey: witnessVkey, url }));
  const served = await openLog(t, await makeLog(t), { witnesses });
  await until(() => routes.length > 2, 'a retry');
  t.equal((await served.get('/readyz')).status, 503);
  time = 9;
  await until(async () => (await served.get('/readyz')).status === 200, 'readiness');
  const { checkpoint } = (await served.entries(['one'])).json;
  t.same(cosignersOf(verifyCheckpoint(checkpoint, served.policy)), ['a 1000', 'pq 9']);
  t.same([...new Set(routes)], ['/add-checkpoint']);
});

t.test("the portable check agrees with Node's", async (t) => {
  const { publicKey, secretKey } = ml_dsa44.keygen(sha256('seed'));
  const signature = ml_dsa44.sign(sha256('one'), secretKey);
  for (const { verifyMlDsa44 } of [portable, native]) {
    const check = (message) => verifyMlDsa44(signature, sha256(message), publicKey);
    t.same([check('one'), check('two')], [true, false]);
  }
});

t.test('on Node, the library is loaded by the first such cosignature', async (t) => {
  const script = join(scratch(), 'load.js');
  writeFileSync(
    script,
    `import(process.argv[2]).then(({ parsePolicy, verifyCheckpoint }) => {
      const session = new (require('node:inspector').Session)();
      let loaded = false;
      session.connect();
      session.on('Debugger.scriptParsed', ({ params }) => (loaded ||= params.url.includes('post-quantum')));
      session.post('Debugger.enable');
      const policy = parsePolicy(process.argv[3]);
      console.log(loaded, verifyCheckpoint(process.argv[4], policy).size, loaded);
    });`,
  );
  const running = run(script, [
    join(ROOT, 'dist/proofs/index.js'),
    policyText('all pq'),
    signed(text, pq.cosign(text)),
  ]);
  t.equal(await output(running), 'false 5 true');
  t.equal((await running).stderr, '');
});
