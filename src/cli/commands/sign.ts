import type { Command } from 'commander';
import { chainTag } from '../../../proofs/anchor/names.js';
import { MAX_HEAD_FILE_BYTES, parseHeadFile } from '../../../proofs/authorship/files.js';
import { describeKey } from '../../../proofs/authorship/key-history.js';
import { entryOfHead, signHead, type SignedHead } from '../../../proofs/authorship/signed-head.js';
import { counted } from '../../../proofs/counted.js';
import { toHex } from '../../../proofs/encoding.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import { openingDigest } from '../../../proofs/profiles/opening.js';
import { chooseReader } from '../../../proofs/profiles/registry.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import { chainNameOfFile } from '../../../proofs/profiles/identify.js';
import { signOpening } from '../../../proofs/write/opening.js';
import { Client } from '../../client/client.js';
import { Connection } from '../../client/connection.js';
import { systemClock } from '../../service/clock.js';
import { EXIT, withExample } from '../../service/command.js';
import { readSmallFile, replaceFile } from '../../service/files.js';
import { print, printJson, remark } from '../../service/terminal.js';
import { suggestingLines } from '../anchor-target.js';
import { Refusal } from '../refusal.js';
import { readSigner } from '../authorship/files.js';
import { unlessRefused } from '../authorship/refusal.js';
import { ChainFile } from '../chain-file.js';
import { connectionOptions, flags, optionalPolicy, wrongCall, type ClientFlags } from '../options.js';
import { Tail } from '../tail.js';
import { requiredTenant } from '../verdict-options.js';

interface SignFlags extends ClientFlags {
  key: string;
  out: string;
  chain?: string;
  profile?: string;
  publish?: boolean;
}

export function addSignCommands(program: Command): void {
  withExample(program.command('sign'), 'anchorlog sign audit.jsonl --key writer.key --out audit.head --publish')
    .summary("sign a chain's head with a writer's key")
    .description(
      "Check a file's own hashes, then sign its head. Exits 0 if the signed head was saved, 1 if the file is broken, " +
        '3 if it was to be published and is not yet witnessed, and 2 otherwise.',
    )
    .argument('<file>', "the chain's records")
    .requiredOption('--key <file>', 'what "anchorlog key new" made')
    .requiredOption('--out <file>', 'where to save the signed head')
    .option('--chain <chain>', "the chain's name (default: the one in its first record, or for lines the file's)")
    .option('--profile <profile>', "the records' format (default: that of the first record)")
    .option('--publish', 'log a digest of it, so that it still counts after its key has ended')
    .addOption(flags.tenant("whose chain it is (default with --publish: the token's)"))
    .addOption(flags.log())
    .addOption(flags.tokenFile())
    .addOption(flags.policy())
    .addOption(flags.origin())
    .action((path: string, options: SignFlags) => unlessRefused(path, () => sign(path, options)));

  withExample(program.command('open'), 'anchorlog open --key writer.key --tenant acme --chain ach_1')
    .description("print the fields that give an aat-ref-1 chain's first record a signed opening")
    .requiredOption('--key <file>', 'what "anchorlog key new" made')
    .requiredOption('--chain <chain>', "the chain's name")
    .addOption(flags.tenant('whose chain it is'))
    .action(open);
}

async function sign(path: string, options: SignFlags): Promise<void> {
  const signer = await readSigner(options.key);
  await requireReplaceable(options.out);
  const policy = options.publish ? await optionalPolicy(options) : undefined;
  const log = options.publish ? await connectionOptions(options, policy) : undefined;
  const tenant = log ? await new Connection(log).tenant() : requiredTenant(options);
  const head = await ChainFile.use(path, (file) => readHead(file, tenant, options));
  const note = signHead({ ...head, time: systemClock() }, signer);

  const receipt = log && (await new Client({ ...log, policy }).addEntries([entryOfHead(note)]));
  if (receipt && !receipt.published) {
    print(`Stored, but not yet witnessed, so ${options.out} was not written. Run this again.`);
    process.exitCode = EXIT.unconfirmed;
    return;
  }
  if (receipt && !policy) remark("With no policy, the proof's signatures were not checked.");
  await replaceFile(options.out, `${JSON.stringify({ version: 1, note, proof: receipt?.proof ?? null }, null, 2)}\n`);
  const logged = receipt ? `, logged at leaf ${receipt.indexes[0]}` : '';
  print(
    `Signed ${counted(head.length, 'record')} of ${head.chain} (tenant ${tenant}) with ${describeKey(signer.key)}${logged}.`,
  );
}

/** A slip of the hand must not cost the records, a key or a key history. */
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

async function readHead(
  file: ChainFile,
  tenant: string,
  options: SignFlags,
): Promise<Omit<SignedHead, 'key' | 'time'>> {
  let head: Uint8Array | undefined;
  const onRecord = (next: Uint8Array): void => void (head = next);
  const read = new Comparison({ tenant, chain: options.chain, onRecord, wholeRecordsOnly: true });
  await read
    .read(chooseReader(undefined, options.profile), file.text(new Tail(file).newBytes()))
    .catch((error: unknown) => {
      throw options.profile === undefined ? suggestingLines(error, 'sign') : error;
    });
  await file.sync();
  const failure = findFailure(read);
  if (failure) throw new Refusal(failure);
  if (!head) throw wrongCall(`${file.path} has no whole record, so there is nothing to sign`);
  if (read.unfinishedLine !== undefined) {
    remark(`The record at line ${read.unfinishedLine} is unfinished, and was left out.`);
  }

  const profile = options.profile ?? read.identity!.profile;
  const chain = options.chain ?? (profile === LINES ? chainNameOfFile(file.path) : read.identity!.chain!);
  requireNames(tenant, chain);
  return { tenant, chain, profile, length: read.records, head: toHex(head) };
}

/** A name with a line break in it would add lines of its own to a note. */
function requireNames(tenant: string, chain: string): void {
  chainTag(tenant, chain);
}

async function open(options: ClientFlags & { key: string; chain: string }): Promise<void> {
  const [tenant, chain] = [requiredTenant(options), options.chain];
  requireNames(tenant, chain);
  const opening = signOpening({ tenant, chain, time: systemClock() }, await readSigner(options.key));
  printJson({ opening, previous_hash: toHex(openingDigest(opening)) });
}
