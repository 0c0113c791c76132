import { InvalidArgumentError, Option, type Command } from 'commander';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import { addAskingOptions, addVerdictOptions, asOfOption, flags, maxAgeOption, nonceOption } from '../options.js';
import { wholeNumber } from '../parsers.js';

// This folder has an auditor's commands. They print a verdict and exit by it, and never decide one.

export function addCheckCommands(program: Command): void {
  program.commandsGroup('Check a trail:');
  addVerifyCommand(program);
  addAuditCommand(program);
  addHistoryCommand(program);
  addProofCommands(program);
  addPageCommand(program);
}

function addVerifyCommand(program: Command): void {
  const command = withExample(
    program.command('verify'),
    'anchorlog verify audit.jsonl --policy policy --tenant acme --chain ach_1',
    'anchorlog verify app.log.1.gz app.log --policy policy --tenant acme --chain app.log',
  )
    .summary('tell whether a chain is whole and unaltered')
    .description(
      'Ask the log and its witnesses what was anchored, and hold the file against it. Exits 0 for verified, 1 for ' +
        'failed, 3 for unconfirmed, and 2 for a wrong call or a file that is not one of records.',
    )
    .argument('<files...>', 'the chain\'s records, the oldest file first; "-" is standard input, and .gz is unpacked')
    .option('--chain <chain>', 'which chain this must be; required with a policy')
    .option('--profile <profile>', 'aat-ref-1, nhe-1 or lines (default: that of the anchors, or of the first record)')
    .option('--opened-by <vkey>', "the key that must have signed an aat-ref-1 chain's opening")
    .option('--scan', "for witnesses that give no status, read the log's leaves")
    .option('--signed-head <file>', 'also check who signed the records, from what "anchorlog sign" wrote')
    .option('--keys <file>', "the tenant's key history, with its FILE.proofs beside it if a key has ended")
    .option('--keys-chain <chain>', 'which chain the key history must be (default: keys)')
    .option('--signed-by <vkey>', 'the key that must have signed the head, or have been rotated into the one that did');
  addVerdictOptions(addAskingOptions(command, 'whose chain this is; required with a policy')).action(
    lazily(() => import('./verify.js'), 'verify'),
  );
}

function addAuditCommand(program: Command): void {
  const command = withExample(program.command('audit'), 'anchorlog audit ./export --policy policy --tenant acme')
    .summary("tell whether a folder holds all of a tenant's chains, whole and unaltered")
    .description(
      "Verify every chain in a folder, and hold the folder against the witnesses' roster of the tenant's chains. A " +
        'JSON chain is named by its first record, and any other file by its path. Exits as "verify" does.',
    )
    .argument('<dir>', 'the folder, which is read with its subfolders')
    .option('--expect <file>', 'names of chains, one on each line, by which to report a missing one')
    .option('--exclude <glob>', 'pass over the files that match; may be repeated', (glob, globs: string[] = []) => [
      ...globs,
      glob,
    ]);
  addVerdictOptions(addAskingOptions(command, 'whose chains these are')).action(
    lazily(() => import('./audit.js'), 'audit'),
  );
}

function addHistoryCommand(program: Command): void {
  const command = withExample(
    program.command('history'),
    'anchorlog history ach_1 --policy policy --tenant acme',
    'anchorlog history ach_1 --record 5000 --policy policy --tenant acme',
  )
    .summary("list a chain's anchors, and when each was witnessed")
    .description(
      'Ask the log and its witnesses what was anchored, check their answers, and list the anchors, oldest first. ' +
        'Exits 0 if the list is complete, 3 if it may not be or the chain was never anchored, and 1 for a split view.',
    )
    .argument('[chain]', 'which chain')
    .option('--chain <chain>', 'the same, as an option')
    .option('--tag <hex>', 'the chain by its tag, as "audit" reports one that has no name', parseTag)
    .option(
      '--record <n>',
      'show only the first anchor that covers this record, and so when it was witnessed',
      wholeNumber(1),
    );
  addAskingOptions(command, 'whose chain it is')
    .addOption(asOfOption('list only what was anchored by then'))
    .option('--bundle <file>', 'take the answers from what "anchorlog bundle" made, and use no network')
    .addOption(nonceOption('refuse a bundle that was not made with this nonce'))
    .addOption(maxAgeOption())
    .option('--trust-log', 'under "quorum none", accept the word of the log alone')
    .addOption(flags.json())
    .action(lazily(() => import('./history.js'), 'history'));
}

function parseTag(text: string): string {
  const hex = text.trim().toLowerCase();
  if (/^([0-9a-f]{32}){1,2}$/.test(hex)) return hex;
  throw new InvalidArgumentError('Expected 64 hex digits, or the last 32 of them.');
}

const GET_EXAMPLE = 'anchorlog proof get --chain ach_1 --witness w1 --out latest.tlog-proof';
const VERIFY_EXAMPLE = 'anchorlog proof verify latest.tlog-proof --policy policy';

function addProofCommands(program: Command): void {
  const proof = withExample(program.command('proof'), GET_EXAMPLE, VERIFY_EXAMPLE).description(
    'fetch and check proofs',
  );
  addProofGetCommand(proof);
  addProofVerifyCommand(proof);
}

function addProofGetCommand(proof: Command): void {
  withExample(
    withReadTokens(proof.command('get')),
    GET_EXAMPLE,
    'anchorlog proof get --from latest.tlog-proof --witness w1',
  )
    .description('fetch and check an inclusion, consistency or record proof, from the log or a mirror')
    .addOption(new Option('--index <index>', 'prove the leaf at this index').argParser(wholeNumber(0)))
    .addOption(new Option('--hash <hex>', 'prove the leaf with this leaf hash').argParser(parseLeafHash))
    .option('--chain <chain>', "prove this chain's latest anchor")
    .addOption(
      new Option('--record <position>', 'with --chain: prove this hosted record, by a token with the scope "proof"')
        .argParser(wholeNumber(1))
        .conflicts(['witness', 'cose', 'entryOut']),
    )
    .option('--from <file>', 'prove that the log still extends the checkpoint in this earlier proof or checkpoint')
    .option('--witness <name>', 'ask this mirror of the policy, not the log')
    .option('--out <file>', 'save the proof there (default: print it)')
    .addOption(new Option('--cose', 'get a COSE receipt, which the log alone signs').conflicts('witness'))
    .addOption(new Option('--entry-out <file>', "save the leaf's bytes there, for --entry").conflicts('from'))
    .addOption(flags.log())
    .addOption(flags.tokenFile())
    .addOption(flags.purpose())
    .addOption(flags.tenant('whose chain it is'))
    .addOption(flags.policy())
    .addOption(flags.origin())
    .action(lazily(() => import('./proof-get.js'), 'getProof'));
}

function parseLeafHash(text: string): Uint8Array {
  if (!/^[0-9a-f]{64}$/i.test(text)) throw new InvalidArgumentError('Expected 64 hex digits.');
  return Buffer.from(text, 'hex');
}

function addProofVerifyCommand(proof: Command): void {
  withExample(proof.command('verify'), VERIFY_EXAMPLE, 'anchorlog proof verify receipt.cose --entry leaf --trust-log')
    .description(
      "check any log's tlog-proof or COSE receipt, a record proof or a consistency proof, offline; exits 0 if it holds and 1 if not",
    )
    .argument('<proof>', 'the proof file')
    .addOption(flags.policy())
    .addOption(flags.tenant('for a record proof: whose it must be'))
    .option('--chain <chain>', 'for a record proof: which chain it must be of')
    .option('--entry <file>', "the exact bytes that must be in the log (default: those on the proof's extra line)")
    .option('--from <file>', 'for a COSE receipt of consistency: the earlier checkpoint, or a proof that holds it')
    .option('--key <file>', "for a COSE receipt: the log's Ed25519 public key in PEM, in place of a policy")
    .option('--trust-log', 'for a COSE receipt, which no witness signs: accept the word of the log, and exit 0, not 3')
    .addOption(flags.json())
    .action(lazily(() => import('./proof-verify.js'), 'verifyProof'));
}

function addPageCommand(program: Command): void {
  withExample(program.command('page'), 'anchorlog page --out anchorlog.html')
    .summary('save the web page, to verify in a browser with no server')
    .description('Write the page that the log and the witness serve at "/" as one file, and print its SHA-256.')
    .requiredOption('--out <file>', 'where to save it')
    .action(lazily(() => import('./page.js'), 'savePage'));
}
