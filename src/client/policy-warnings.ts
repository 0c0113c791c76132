import type { ReadTokens } from '../../proofs/read-tokens.js';
import { signsStatuses } from '../../proofs/tlog/keys.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../../proofs/tlog/policy.js';
import { httpSources } from './sources.js';
import { isMirror } from './witness-kind.js';

const PROBE_MS = 3000;

/** Lists the weaknesses of a valid policy. Unless `offline`, each witness is asked whether it is a mirror. */
export async function policyWarnings(policy: Policy, offline: boolean, readTokens?: ReadTokens): Promise<string[]> {
  if (policy.quorum === 'none') return ['the quorum is none, so nothing keeps the log from hiding an anchor'];
  const reachable = policy.witnesses.filter(({ url }) => url);
  const warnings = [...duplicateWitnessWarnings(policy), ...(await mirrorWarnings(policy, offline, readTokens))];
  if (meetsQuorum(policy, reachable)) return warnings;
  return [
    'the witnesses that have a URL cannot meet the quorum, so it takes files carried to the others: exports, and bundles',
    ...warnings,
  ];
}

/** Warns where two keys in the quorum look like one witness. A key rotation keeps the key's name and the URL. */
function duplicateWitnessWarnings({ witnesses, groups, quorum }: Policy): string[] {
  const namesInQuorum = new Set([quorum]);
  for (const { name, members } of groups.toReversed()) {
    if (namesInQuorum.has(name)) for (const member of members) namesInQuorum.add(member);
  }
  const counted = witnesses.filter(({ name }) => namesInQuorum.has(name));
  return counted.flatMap((witness) => {
    const { key, url } = witness;
    const first = counted.find((one) => one.key.name === key.name && one.key.type === key.type && one.url === url)!;
    const effect = 'it may count twice, and a retired key in the quorum can leave every verdict unconfirmed';
    return first === witness ? [] : `${first.name} and ${witness.name} look like two keys of one witness: ${effect}`;
  });
}

/** Warns if witnesses that are not mirrors can meet the quorum, since only mirrors keep the leaves. */
async function mirrorWarnings(policy: Policy, offline: boolean, readTokens?: ReadTokens): Promise<string[]> {
  const origin = policy.logs[0]?.key.name;
  if (origin === undefined) return [];
  const findSource = httpSources(policy, { timeoutMs: PROBE_MS, retries: 0, readTokens });
  // An ML-DSA-44 key gives no statuses, whatever else is served at its URL.
  const kinds = await Promise.all(
    policy.witnesses.map(
      async (witness) => signsStatuses(witness.key) && (offline || isMirror(findSource(origin, witness))),
    ),
  );
  const ofKind = (kind: boolean | undefined): PolicyWitness[] => policy.witnesses.filter((_, at) => kinds[at] === kind);
  const names = (witnesses: PolicyWitness[]): string => witnesses.map(({ name }) => name).join(', ');

  const [nonMirrors, unknown] = [ofKind(false), ofKind(undefined)];
  const effect = 'auditors then download the whole log, and can confirm nothing once it is gone';
  if (meetsQuorum(policy, nonMirrors)) {
    const why = nonMirrors.every(({ key }) => signsStatuses(key)) ? '' : ' (an ML-DSA-44 key signs no statuses)';
    return [`the quorum can be met without a mirror, by ${names(nonMirrors)}${why}: ${effect}`];
  }
  if (!meetsQuorum(policy, [...nonMirrors, ...unknown])) return [];
  return [`the quorum may be met without a mirror: ${names(unknown)} could not be asked. If so, ${effect}`];
}
