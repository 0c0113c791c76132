import { MAX_HEAD_FILE_BYTES, parseHeadFile } from '../../../proofs/authorship/files.js';
import { describeKey } from '../../../proofs/authorship/key-history.js';
import { signedHeadEntry, signHead } from '../../../proofs/authorship/signed-head.js';
import { counted } from '../../../proofs/counted.js';
import { toHex } from '../../../proofs/encoding.js';
import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { openingDigest } from '../../../proofs/profiles/opening.js';
import { NOTE_KEY } from '../../../proofs/tlog/keys.js';
import { signOpening } from '../../../proofs/write/opening.js';
import { Client } from '../../client/client.js';
import { Connection, type ConnectionOptions } from '../../client/connection.js';
import { readSmallFile, replaceFile } from '../../files/files.js';
import { readKeyFile } from '../../files/key-file.js';
import { print, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { systemClock } from '../../time/clock.js';
import { ChainFile } from '../../writer/chain-file.js';
import { readHead, requireValidNames } from '../../writer/read-head.js';
import type { ClientFlags, ReadingFlags } from '../options.js';
import { givenReadingSettings } from '../reading-settings.js';
import { connectionOptions, optionalPolicy, requiredTenant } from '../settings.js';
import { reportingRefusal } from './refusal.js';

interface SignFlags extends ClientFlags, ReadingFlags {
  key: string;
  out: string;
  chain?: string;
  profile?: string;
  encoding?: string;
  publish?: boolean;
}

export function sign(path: string, options: SignFlags): Promise<void> {
  return reportingRefusal(path, () => signAndSave(path, options));
}

async function signAndSave(path: string, options: SignFlags): Promise<void> {
  const signer = await readKeyFile(options.key, NOTE_KEY);
  await requireReplaceable(options.out);
  const policy = options.publish ? await optionalPolicy(options) : undefined;
  const log = options.publish ? await connectionOptions(options, policy) : undefined;
  const tenant = log ? await new Connection(log).tenant() : requiredTenant(options);
  const anchorSource = log ?? (await optionalLog(options));
  const subject = { tenant, chain: options.chain, profile: options.profile, ...(await givenReadingSettings(options)) };
  const { head, unfinishedLine } = await ChainFile.use(
    path,
    (file) => readHead(file, subject, anchorSource),
    options.encoding,
  );
  if (unfinishedLine !== undefined)
    printStderr(`The record at line ${unfinishedLine} is unfinished, and was left out.`);
  const note = signHead({ ...head, time: systemClock() }, signer);

  const receipt = log && (await new Client({ ...log, policy }).addEntries([signedHeadEntry(note)]));
  if (receipt && !receipt.published) {
    print(`Stored, but not yet witnessed, so ${options.out} was not written. Run this again.`);
    process.exitCode = EXIT.unconfirmed;
    return;
  }
  if (receipt && !policy) printStderr("With no policy, the proof's signatures were not checked.");
  await replaceFile(options.out, `${JSON.stringify({ version: 1, note, proof: receipt?.proof ?? null }, null, 2)}\n`);
  const logged = receipt ? `, logged at leaf ${receipt.indexes[0]}` : '';
  print(
    `Signed ${counted(head.length, 'record')} of ${head.chain} (tenant ${tenant}) with ${describeKey(signer.key)}${logged}.`,
  );
}

/**
 * Without --publish, a log is optional, and is asked only for a private chain's anchors.
 * @returns undefined if none is configured, or an error if one is but cannot be asked.
 */
async function optionalLog(options: SignFlags): Promise<ConnectionOptions | Error | undefined> {
  try {
    const policy = await optionalPolicy(options);
    const isConfigured = options.log || policy?.logs.some(({ url }) => url);
    return isConfigured ? await connectionOptions(options, policy) : undefined;
  } catch (error) {
    return error as Error;
  }
}

/**
 * Throws unless `path` is missing, empty or a signed head, so that a mistyped `--out` cannot overwrite records, a key
 * or a key history.
 */
async function requireReplaceable(path: string): Promise<void> {
  try {
    const content = await readSmallFile(path, MAX_HEAD_FILE_BYTES);
    if (content.length > 0) parseHeadFile(content.toString());
  } catch (error) {
    const code = error instanceof AnchorlogError && error.code;
    if (code === 'malformed') throw wrongCall(`--out would overwrite ${path}, which is not a signed head`);
    if (code !== 'no-file') throw error;
  }
}

/** Prints a signed opening for a new chain, and the `previous_hash` that its first record must have. */
export async function open(options: ClientFlags & { key: string; chain: string }): Promise<void> {
  const [tenant, chain] = [requiredTenant(options), options.chain];
  requireValidNames(tenant, chain);
  const opening = signOpening({ tenant, chain, time: systemClock() }, await readKeyFile(options.key, NOTE_KEY));
  printJson({ opening, previous_hash: toHex(openingDigest(opening)) });
}
