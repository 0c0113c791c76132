import { counted } from '../../../proofs/counted.js';
import { messageOf } from '../../../proofs/errors.js';
import { checkOptions } from '../../../proofs/options.js';
import { shellWord } from '../../../proofs/shell-word.js';
import { formatTime } from '../../../proofs/time.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { writeBundle, type GatheredBundle } from '../../client/bundle.js';
import { listChains } from '../../client/chain-names.js';
import { httpSources } from '../../client/sources.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import { ReplacementFile } from '../../files/replacement-file.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import type { QueryFlags } from '../options.js';
import { connectionOptions, httpSettings, requiredPolicy, requiredTenant } from '../settings.js';
import { keepHeapSmall } from '../small-heap.js';

interface BundleFlags extends QueryFlags {
  chain?: string[];
  nonce?: string;
  asOf?: number;
  since?: number;
  out: string;
}

/** Saves the signed answers of the log and its witnesses in a file, for verifying with no network. */
export async function bundle(options: BundleFlags): Promise<void> {
  const { origin, nonce, asOf, since, out } = options;
  checkOptions({ asOf, since });
  const policy = await requiredPolicy(options);
  const tenant = requiredTenant(options);
  const findSource = httpSources(policy, httpSettings(options));
  const names = options.chain ? new Set(options.chain) : fetchChainNames(options, policy);
  const request = {
    policy,
    origin,
    nonce,
    findSource,
    tenant,
    chains: options.chain,
    names,
    since,
    asOf,
    signatureCheck: checkWithNode,
  };
  keepHeapSmall();
  const file = await ReplacementFile.open(out);
  let gathered: GatheredBundle;
  try {
    gathered = await writeBundle(request, (bytes) => file.append(bytes));
    // Do not overwrite an earlier bundle with an empty one. If the servers are gone, it cannot be made again.
    if (gathered.answers > 0) await file.commit();
  } finally {
    await file.close();
  }
  const { answers, lengths, named, time, complete, silent, split } = gathered;
  for (const [name, cause] of silent) printStderr(`${name} is silent: ${cause}.`);
  for (const [name, cause] of gathered.undated)
    printStderr(`${name} gave no timeline, so records may look late: ${cause}.`);
  if (answers === 0) {
    printStderr(`Nobody answered, so ${out} was not written.`);
    process.exitCode = EXIT.unconfirmed;
    return;
  }

  const { scanned } = gathered;
  // A cosignature carries no nonce, so a time must stand in for it.
  const until = asOf ?? (nonce && scanned.length > 0 ? time : undefined);
  const freshnessFlags = [nonce && ` --nonce ${nonce}`, until !== undefined && ` --as-of ${formatTime(until)}`]
    .filter(Boolean)
    .join('');
  print(
    `Saved ${out}: ${counted(lengths.size, 'anchored chain')} of ${tenant}, ${named} named, with the nonce ${gathered.nonce}.`,
    `Use it with --bundle ${shellWord(out)}${since === undefined ? '' : ` --since ${formatTime(since)}`}${freshnessFlags || `, and from an hour on also with --as-of ${formatTime(time)}`}`,
  );
  if (scanned.length > 0) print(`For ${scanned.join(', ')}, it holds every leaf of the log, other tenants' included.`);
  if (split !== undefined) {
    printStderr(`The log has two different histories: ${split}. Keep the bundle as evidence.`);
    process.exitCode = EXIT.failed;
  } else if (!complete) {
    printStderr('Too few answered for this bundle to verify everything.');
    process.exitCode = EXIT.unconfirmed;
  } else if (asOf !== undefined && asOf > time) {
    printStderr(`The bundle was made at ${formatTime(time)}, so it cannot answer for a later time.`);
  }
}

/**
 * Asks the log for the chains' names, if there is a token. Names only help to report a missing chain, so a failure here
 * does not stop the bundle.
 */
async function* fetchChainNames(options: BundleFlags, policy: Policy): AsyncGenerator<string> {
  if (!options.tokenFile && !process.env.ANCHORLOG_TOKEN?.trim()) return;
  try {
    const connection = { ...(await connectionOptions(options, policy)), timeoutMs: options.timeout * 1000, retries: 0 };
    for await (const { name } of listChains(connection)) if (name !== null) yield name;
  } catch (error) {
    printStderr(`The log did not give the chains' names: ${messageOf(error)}.`);
  }
}
