import { counted } from '../../../proofs/counted.js';
import { messageOf } from '../../../proofs/errors.js';
import { shellWord } from '../../../proofs/shell-word.js';
import { formatTime } from '../../../proofs/time.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { gatherBundle } from '../../client/bundle.js';
import { listChains } from '../../client/chain-names.js';
import { httpSources } from '../../client/sources.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import { replaceFile } from '../../files/files.js';
import { print, remark } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import type { AskingFlags } from '../options.js';
import { askingSettings, connectionOptions, requiredPolicy, requiredTenant } from '../settings.js';

interface BundleFlags extends AskingFlags {
  chain?: string[];
  nonce?: string;
  asOf?: number;
  out: string;
}

export async function bundle(options: BundleFlags): Promise<void> {
  const { origin, nonce, asOf, out } = options;
  const policy = await requiredPolicy(options);
  const tenant = requiredTenant(options);
  const findSource = httpSources(policy, askingSettings(options));
  const names = options.chain ?? (await namesFromLog(options, policy));
  const asked = {
    policy,
    origin,
    nonce,
    findSource,
    tenant,
    chains: options.chain,
    names,
    signatureCheck: checkWithNode,
  };
  const { file, answers, lengths, named, time, complete, silent, split, ...made } = await gatherBundle(asked);
  for (const [name, cause] of silent) remark(`${name} is silent: ${cause}.`);
  for (const [name, cause] of made.undated) remark(`${name} gave no timeline, so records may look late: ${cause}.`);
  // An earlier bundle of that name may be the only one that can still be had.
  if (answers === 0) {
    remark(`Nobody answered, so ${out} was not written.`);
    process.exitCode = EXIT.unconfirmed;
    return;
  }
  await replaceFile(out, Buffer.from(file));

  const guard = [nonce && ` --nonce ${nonce}`, asOf !== undefined && ` --as-of ${formatTime(asOf)}`]
    .filter(Boolean)
    .join('');
  print(
    `Saved ${out}: ${counted(lengths.size, 'anchored chain')} of ${tenant}, ${named} named, with the nonce ${made.nonce}.`,
    `Use it with --bundle ${shellWord(out)}${guard || `, and from an hour on also with --as-of ${formatTime(time)}`}`,
  );
  if (split !== undefined) {
    remark(`The log has two different histories: ${split}. Keep the bundle as evidence.`);
    process.exitCode = EXIT.failed;
  } else if (!complete) {
    remark('Too few answered for this bundle to verify everything.');
    process.exitCode = EXIT.unconfirmed;
  } else if (asOf !== undefined && asOf > time) {
    remark(`The bundle was made at ${formatTime(time)}, so it cannot answer for a later time.`);
  }
}

/** A name only helps to report a missing chain, so a bundle is still made without them. */
async function namesFromLog(options: BundleFlags, policy: Policy): Promise<string[]> {
  const names: string[] = [];
  if (!options.tokenFile && !process.env.ANCHORLOG_TOKEN?.trim()) return names;
  try {
    const connection = { ...(await connectionOptions(options, policy)), timeoutMs: options.timeout * 1000, retries: 0 };
    for await (const { name } of listChains(connection)) if (name !== null) names.push(name);
  } catch (error) {
    remark(`The log did not give the chains' names: ${messageOf(error)}.`);
  }
  return names;
}
