import { counted } from '../../proofs/counted.js';
import { messageOf } from '../../proofs/errors.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import { parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import { meetsQuorum, type Policy, type PolicyWitness } from '../../proofs/tlog/policy.js';
import { checkLogSignature, type CheckedCheckpoint } from '../../proofs/tlog/trust.js';
import type { Signer } from '../../proofs/write/note.js';
import { Endpoint, HttpError, type HttpOptions } from '../client/http.js';
import { httpSources, logUrlIn, type Source } from '../client/sources.js';
import { isMirror } from '../client/witness-kind.js';
import { parseWitnessProgress } from '../client/witness-progress.js';
import { SignerAway } from '../crypto/ssh-agent.js';
import { probeWitnesses, type Probe } from '../log/admin/witness-probe.js';
import type { LogConfig } from '../log/config.js';
import { minIntervals } from '../log/publish/witness-throttle.js';
import { systemClock } from '../time/clock.js';
import { failed, ok, unchecked, warning, type Check } from './check.js';

const MAX_SKEW_SECONDS = 60;
/** A scan's answers are stale after this. */
const MAX_COSIGNATURE_AGE = 3600;

const ADVICE_BY_STATUS: Record<number, string> = {
  403: 'Have its operator run "anchorlog-witness add-log" with the vkey, or the like.',
  404: 'Check its URL, and have its operator run "anchorlog-witness join" with the vkey, or the like.',
};

/** What the running log says of itself and its witnesses. */
interface Running {
  published?: CheckedCheckpoint;
  metrics?: string;
}

/** Checks the log at its URL, each witness, and whether those that work are a quorum. */
export async function checkServers(
  signer: Signer,
  policy: Policy,
  config: LogConfig,
  { readTokens }: { readTokens?: ReadTokens },
): Promise<Check[]> {
  const origin = signer.key.name;
  const http = { readTokens, retries: 0, timeoutMs: config.witness_timeout_seconds * 1000 };
  const [[log, running], probes, ofNextKey] = await Promise.all([
    checkLog(logUrlIn(policy, origin), policy, http),
    probeWitnesses(signer, policy, config).catch(ignoreSignerAway),
    signer.next && probeWitnesses(signer.next, policy, config).catch(ignoreSignerAway),
  ]);
  if (!probes) return [log, unchecked('witnesses', "asking them takes the log's signature", 'Mend the key first.')];
  const [findSource, intervals] = [httpSources(policy, http), minIntervals(config, policy)];
  const checks = await Promise.all(
    policy.witnesses.map(async (witness) => {
      const probe = probes.get(witness);
      const subject = `witness ${witness.name}`;
      if (witness.name.endsWith(`-retired-${witness.key.id}`))
        return unchecked(
          subject,
          'it is a retired key',
          'Take it out with "anchorlog policy remove" once its rotation has ended.',
        );
      if (!probe) return unchecked(subject, 'it has no URL', 'Carry it an export with "anchorlog witness-export".');
      const renewal = Math.max(config.heartbeat_seconds, (intervals.get(witness.name) ?? 0) / 1000);
      const check = await checkWitness(
        { ...running, subject, witness, policy, renewal },
        probe,
        findSource(origin, witness)!,
      );
      const lacksNextKey = check.state === 'ok' && ofNextKey?.get(witness)?.problem;
      return lacksNextKey ? warning(subject, "it lacks the log's next key", ADVICE_BY_STATUS[403]!) : check;
    }),
  );
  const working = policy.witnesses.filter((_, at) => checks[at]!.state !== 'failed');
  if (!meetsQuorum(policy, working))
    checks.push(failed('quorum', 'too few witnesses work', 'Mend them. Until then, writes get no receipt.'));
  return [log, ...checks];
}

/** The check of the key reports that error. */
function ignoreSignerAway(error: unknown): undefined {
  if (!(error instanceof SignerAway)) throw error;
}

async function checkLog(url: string | undefined, policy: Policy, http: HttpOptions): Promise<[Check, Running]> {
  const running: Running = {};
  if (url === undefined) return [unchecked('log', 'its URL is not known', 'Put it in the policy.'), running];
  try {
    const log = new Endpoint(url, http);
    running.metrics = await log.text('metrics');
    await log.call('readyz');
    running.published = checkLogSignature(parseCheckpoint(await log.text('checkpoint')), policy);
    return [
      ok('log', `it takes writes, and has published ${counted(running.published.size, 'leaf', 'leaves')}`),
      running,
    ];
  } catch (error) {
    return [failed('log', messageOf(error), adviceOnLog(error)), running];
  }
}

function adviceOnLog(error: unknown): string {
  if (!(error instanceof HttpError)) return 'Start it if it is stopped, or read its output.';
  if (error.status === 401) return 'A private log needs --read-tokens.';
  // A proxy in front of a stopped log answers too, but with no code of ours.
  if (error.code === 'http-error') return 'Check its URL and any proxy in front of it, and that it runs.';
  return 'It is running. Mend what the other checks and its output name.';
}

interface WitnessFacts extends Running {
  subject: string;
  witness: PolicyWitness;
  policy: Policy;
  /** The seconds after which the log asks it again. */
  renewal: number;
}

async function checkWitness(facts: WitnessFacts, probe: Probe, source: Source): Promise<Check> {
  const { subject, witness, policy, published, metrics, renewal } = facts;
  if (probe.problem !== undefined)
    return failed(
      subject,
      `it ${probe.problem}`,
      ADVICE_BY_STATUS[probe.status!] ?? 'Check its URL, and tell its operator.',
    );

  const [kind, own] = await Promise.all([
    isMirror(source),
    source
      .checkpoint()
      .then((note) => checkLogSignature(parseCheckpoint(note), policy))
      .catch(() => undefined),
  ]);
  const cosigner = (own ?? published)?.cosigners.find((one) => one.witness === witness);
  if (own && !cosigner)
    return failed(
      subject,
      'it signs with another key than the policy has',
      'Get its vkey again, by a trusted channel.',
    );
  const { lag, isFailing } =
    parseWitnessProgress(metrics ?? '').find(({ names }) => `,${names},`.includes(`,${witness.name},`)) ?? {};
  if (isFailing) {
    const advice = "The log's output has the cause. It may be unable to sign, or have another key than the policy.";
    return failed(subject, 'it answers, but gives the log no cosignature', advice);
  }

  const now = systemClock();
  // A proxy may have set the Date, so a cosignature from the future counts as well.
  const ahead = (cosigner?.time ?? 0) - now;
  const skew = Math.round(ahead > MAX_SKEW_SECONDS ? ahead : probe.clock - now);
  if (Math.abs(skew) > MAX_SKEW_SECONDS) {
    const detail = `its clock is ${Math.abs(skew)} s ${skew > 0 ? 'ahead of' : 'behind'} this machine's`;
    return warning(subject, detail, 'Set both clocks by NTP. Its clock dates the anchors.');
  }
  const mode = kind === undefined ? 'its mode is not known' : kind ? 'it is a mirror' : 'it keeps only checkpoints';
  const detail = lag === undefined ? mode : `${mode}, and is ${counted(lag, 'leaf', 'leaves')} behind`;
  if (!cosigner)
    return warning(
      subject,
      `${detail}, but no cosignature of it was found`,
      'Restart the log if the policy has changed, and read its output.',
    );
  const age = now - cosigner.time;
  if (age > 2 * renewal + MAX_SKEW_SECONDS)
    return warning(subject, `${detail}, but it last cosigned ${age} s ago`, "Read the log's output.");
  if (kind === false && renewal > MAX_COSIGNATURE_AGE / 2)
    return warning(
      subject,
      `${detail}, but it cosigns only every ${renewal} s`,
      'Raise its qpd, or auditors need --max-age.',
    );
  return ok(subject, detail);
}
