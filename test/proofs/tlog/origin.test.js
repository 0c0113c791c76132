import t from 'tap';
import { leafHash, parsePolicy, verifyCheckpoint, withOrigin } from '../../../dist/proofs/index.js';
import { fileOf, refuses } from '../../support/cli.js';
import { anchorlog } from '../../support/commands.js';
import { checkpointText, hex, keyHolder, proofFile } from '../signing.js';

const [log, other] = ['sum.example', 'other.example'].map((name) => keyHolder(name));
const ORIGIN = 'example database tree';
const leaf = Buffer.from('leaf');
const policyOf = (...logs) => `${logs.map(({ logVkey }) => `log ${logVkey}\n`).join('')}quorum none\n`;

function checkpoint(origin, signer = log) {
  const text = checkpointText(origin, 1, leafHash(leaf));
  return `${text}\n${signer.sign(text)}`;
}

t.test("a log's key signs for the origin that the user gives, and no other", async (t) => {
  const policy = withOrigin(parsePolicy(policyOf(log)), ORIGIN);
  t.equal(verifyCheckpoint(checkpoint(ORIGIN), policy).origin, ORIGIN);
  t.throws(() => verifyCheckpoint(checkpoint(log.name), policy), { code: 'unknown-log' });
  t.throws(() => verifyCheckpoint(checkpoint(ORIGIN, other), policy), { code: 'bad-signature' });
  t.throws(() => withOrigin(policy, ''), /one line of text/);
});

t.test('of several logs, none signs for another', async (t) => {
  const both = parsePolicy(policyOf(log, other));
  t.throws(() => withOrigin(both, ORIGIN), /is not in the policy/);
  t.throws(() => verifyCheckpoint(checkpoint(other.name), withOrigin(both, other.name)), { code: 'bad-signature' });
  t.throws(() => verifyCheckpoint(checkpoint(ORIGIN), both), /and a policy with no other log/);
});

t.test('proof verify says what to give', async (t) => {
  const call = ['proof', 'verify', fileOf(proofFile(leaf, 0, [], checkpoint(ORIGIN))), '--policy'];
  const policy = fileOf(policyOf(log));
  t.match(await anchorlog([...call, policy]), { code: 1, stdout: /give --origin 'example database tree'$/m });
  t.match(await anchorlog([...call, policy, '--origin', ORIGIN]), { code: 0, stdout: /^valid/ });
  for (const line of [`log ${hex(log.publicKey)} https://log.example`, `witness w ${hex(log.publicKey)}`])
    refuses(t, await anchorlog([...call, fileOf(`${line}\nquorum none\n`)]), /line 1: .* Sigsum's own form/);
});
