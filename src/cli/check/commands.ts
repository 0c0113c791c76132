// This folder has an auditor's commands. Start with this file, which declares them, and then `verify.ts`.
// They print a verdict and set the exit code by it. They never decide one: that is the job of `proofs/`.

import { InvalidArgumentError, Option, type Command } from 'commander';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import {
  addQueryOptions,
  addReadingOptions,
  addVerdictOptions,
  asOfOption,
  commonOptions,
  firstRecordOption,
  helpText,
  maxAgeOption,
  nonceOption,
} from '../options.js';
import { wholeNumber } from '../parsers.js';

const PROOF_GET_EXAMPLE = 'anchorlog proof get --chain ach_1 --witness w1 --out latest.tlog-proof';
const PROOF_VERIFY_EXAMPLE = 'anchorlog proof verify latest.tlog-proof --policy policy';

export function addCheckCommands(program: Command): void {
  program.commandsGroup('Check a trail:');
  addVerifyCommand(program);
  addAuditCommand(program);
  addHistoryCommand(program);
  addProofCommands(program);
  addPageCommand(program);
}

function addVerifyCommand(program: Command): void {
  const description = helpText(`
    Ask the log and its witnesses what was anchored, and compare the file with it. This needs no token. With a policy
    you must name the tenant and the chain, because a file that named itself could be swapped for another chain. Exits
    0 for verified, 1 for failed, 3 for unconfirmed, and 2 for a wrong call or a file that is not one of records.`);
  const command = withExample(
    program.command('verify'),
    'anchorlog verify audit.jsonl --policy policy --tenant acme --chain ach_1',
    'anchorlog verify app.log* --chain app.log --since 180d',
  )
    .summary('tell whether a chain is whole and unaltered')
    .description(description)
    .argument(
      '<files...>',
      'the chain\'s records, in any order of files; "-" is standard input, and gzip, zip and tar are unpacked',
    )
    .option('--chain <chain>', 'which chain this must be; app.log is a whole series, and app.log#1 its first file')
    .addOption(firstRecordOption())
    .option(
      '--profile <profile>',
      'a built-in profile, such as lines or json (default: that of the anchors or the first record)',
    )
    .option('--opened-by <vkey>', "the key that must have signed an aat-ref-1 chain's opening")
    .option('--scan', "also read the log's leaves for a mirror whose status fails")
    .option('--signed-head <file>', 'also check who signed the records, from what "anchorlog sign" wrote')
    .option('--keys <file>', "the tenant's key history, with its FILE.proofs beside it if a key has ended")
    .option('--keys-chain <chain>', 'which chain the key history must be (default: keys)')
    .option('--signed-by <vkey>', 'the key that must have signed the head, or have been rotated into the one that did')
    .addOption(threadsOption());
  addQueryOptions(addReadingOptions(command).addOption(commonOptions.tokenFile()), 'whose chain this is');
  addVerdictOptions(command).action(lazily(() => import('./verify.js'), 'verify'));
}

function addAuditCommand(program: Command): void {
  const description = helpText(`
    Verify every chain in a folder, and compare the folder with the witnesses' roster of the tenant's chains. Files
    are matched to chains by their content, and a format description may be among them. Exits as "verify" does.`);
  const command = withExample(program.command('audit'), 'anchorlog audit ./export --policy policy --tenant acme')
    .summary('verify a folder, and find any chain that is missing')
    .description(description)
    .argument('<dir>', 'the folder, which is read with its subfolders and archives; or a zip, tar or tar.gz archive')
    .option('--expect <file>', 'names of chains, one on each line, by which to report those that no file names')
    .option('--exclude <glob>', 'skip the files that match; may be repeated', collectGlobs)
    .addOption(threadsOption());
  addQueryOptions(addReadingOptions(command).addOption(commonOptions.tokenFile()), 'whose chains these are');
  addVerdictOptions(command).action(lazily(() => import('./audit.js'), 'audit'));
}

function threadsOption(): Option {
  const help = 'how many threads check large files of JSON Lines (default: 2, or 1 on a single core)';
  return new Option('--threads <n>', help).argParser(wholeNumber(1, 8));
}

function addHistoryCommand(program: Command): void {
  const description = helpText(`
    List a chain's anchors, oldest first, from the same checked answers as "verify". Each row says whether the quorum
    vouches for the anchor now, and by when a quorum had it. Exits 0 if the list is complete, 1 for a split view, and
    3 if it may be incomplete or no witnessed anchor covers the chain or the record.

    With --json it prints {complete, reason, detail, tenant, chain, tag, profile, anchored, checkpoint, answered,
    silent, as_of, first_witnessed, last_witnessed, anchors}. An anchor is {number, length, leaf_hash, vouched,
    witnessed}, and its number is null if nobody gave the anchors before it.`);
  const command = withExample(
    program.command('history'),
    'anchorlog history ach_1 --policy policy --tenant acme',
    'anchorlog history ach_1 --record 5000 --policy policy --tenant acme',
  )
    .summary("list a chain's anchors, and when each was witnessed")
    .description(description)
    .argument('[chain]', 'which chain')
    .option('--chain <chain>', 'the same, as an option')
    .option('--tag <hex>', 'the chain by its tag: all 64 digits, or the last 32 with --tenant', parseTag)
    .option(
      '--record <n>',
      'show only the first anchor that covers this record, and so when it was witnessed',
      wholeNumber(1),
    );
  addQueryOptions(command, 'whose chain it is')
    .addOption(asOfOption('list only what was anchored by then'))
    .addOption(commonOptions.bundle())
    .addOption(nonceOption())
    .addOption(maxAgeOption())
    .addOption(commonOptions.trustLog())
    .addOption(commonOptions.json())
    .action(lazily(() => import('./history.js'), 'history'));
}

function addProofCommands(program: Command): void {
  const proof = withExample(program.command('proof'), PROOF_GET_EXAMPLE, PROOF_VERIFY_EXAMPLE)
    .summary('fetch and check proofs')
    .description('Fetch and check proofs. No proof shows that a chain is complete: only "anchorlog verify" does.');
  addProofGetCommand(proof);
  addProofVerifyCommand(proof);
}

function addProofGetCommand(proof: Command): void {
  const description = helpText(`
    Fetch and check one proof, chosen by --index, --hash, --chain or --from. From static tiles, it builds the proof
    itself. Given a chain's files, --record proves one of their records and shows no other. That works for any record
    of a private chain, and in a plain one for a record at which an anchor ends.`);
  withExample(
    addReadingOptions(withReadTokens(proof.command('get'))),
    PROOF_GET_EXAMPLE,
    'anchorlog proof get app.log --chain app.log --record 5000 --out record.proof',
    'anchorlog proof get --from latest.tlog-proof --witness w1',
  )
    .summary('fetch an inclusion, consistency or record proof')
    .description(description)
    .argument('[files...]', "with --record: the chain's files, unless it is hosted")
    .addOption(new Option('--index <index>', 'prove the leaf at this index').argParser(wholeNumber(0)))
    .addOption(new Option('--hash <hex>', 'prove the leaf with this leaf hash').argParser(parseLeafHash))
    .option('--chain <chain>', "prove this chain's latest anchor")
    .addOption(
      new Option(
        '--record <position>',
        'with --chain: prove this record; a hosted one needs a token with the scope "proof"',
      )
        .argParser(wholeNumber(1))
        .conflicts(['witness', 'cose', 'entryOut']),
    )
    .option('--with-next', 'with --record: also put the next record in the proof, in clear')
    .option('--from <file>', 'prove that the log still extends the checkpoint in this earlier proof or checkpoint')
    .option('--witness <name>', 'ask this mirror of the policy, whose proofs carry only its own cosignature')
    .option('--out <file>', 'save the proof there (default: print it)')
    .addOption(new Option('--cose', 'get a COSE receipt, which the log alone signs').conflicts('witness'))
    .addOption(new Option('--entry-out <file>', "save the leaf's bytes there, for --entry").conflicts('from'))
    .addOption(commonOptions.log())
    .addOption(commonOptions.tokenFile())
    .addOption(commonOptions.purpose())
    .addOption(commonOptions.tenant('whose chain it is'))
    .addOption(commonOptions.policy())
    .addOption(commonOptions.origin())
    .action(lazily(() => import('./proof-get.js'), 'getProof'));
}

function addProofVerifyCommand(proof: Command): void {
  const description = helpText(`
    Check a record proof, a consistency proof, or any log's tlog-proof or COSE receipt, offline. Exits 0 if it holds
    and 1 if not. No witness signs a COSE receipt, so under a policy with a quorum a sound one exits 3.

    With --json it prints "valid", and {reason, detail} if that is false. A sound proof also has its "kind", and "notes"
    on what it does not show. The kind "inclusion" adds {index, leaf_hash, entry, checkpoint}, where "entry" is "given"
    or "carried". The kind "consistency" adds {older: {size, root}, checkpoint}, and "record" adds {tenant, chain,
    profile, position, checkpoint, record, next}, and for a record of a file "witnessed". A checkpoint is {origin, size, root, cosigners: [{name, time}]}.

    For a receipt, the kind "cose-inclusion" adds {leaf_hash, origin, root, unsigned: {size, index}}, and
    "cose-consistency" adds {older, origin, root, unsigned: {size}}.`);
  withExample(
    proof.command('verify'),
    PROOF_VERIFY_EXAMPLE,
    'anchorlog proof verify receipt.cose --entry leaf --trust-log',
  )
    .summary('check a proof or a COSE receipt, offline')
    .description(description)
    .argument('<proof>', 'the proof file')
    .addOption(commonOptions.policy())
    .addOption(commonOptions.origin())
    .addOption(commonOptions.tenant('for a record proof: whose it must be'))
    .option('--chain <chain>', 'for a record proof: which chain it must be of')
    .option(
      '--entry <file>',
      "the leaf's exact bytes, which a COSE receipt does not carry (default: those on the proof's extra line)",
    )
    .option('--from <file>', 'for a COSE receipt of consistency: the earlier checkpoint, or a proof that holds it')
    .option(
      '--key <file>',
      "for a COSE receipt: the log's Ed25519 public key in PEM, in place of a policy; --from is then taken on trust",
    )
    .option('--trust-log', 'for a COSE receipt: accept the word of the log, and exit 0, not 3')
    .addOption(commonOptions.json())
    .action(lazily(() => import('./proof-verify.js'), 'verifyProof'));
}

function addPageCommand(program: Command): void {
  withExample(program.command('page'), 'anchorlog page --out anchorlog.html')
    .summary('save the web page, to verify in a browser with no server')
    .description('Write the page that the log and the witness serve at "/" as one file, and print its SHA-256.')
    .requiredOption('--out <file>', 'where to save it')
    .action(lazily(() => import('./page.js'), 'savePage'));
}

function collectGlobs(glob: string, earlier: string[] = []): string[] {
  return [...earlier, glob];
}

function parseTag(text: string): string {
  const hex = text.trim().toLowerCase();
  if (/^([0-9a-f]{32}){1,2}$/.test(hex)) return hex;
  throw new InvalidArgumentError('Expected 64 hex digits, or the last 32 of them.');
}

function parseLeafHash(text: string): Uint8Array {
  if (!/^[0-9a-f]{64}$/i.test(text)) throw new InvalidArgumentError('Expected 64 hex digits.');
  return Buffer.from(text, 'hex');
}
