// This folder has the commands of a writer who keeps a chain in files: anchoring it, signing it and managing keys.
// Start with this file, which declares them. The files beside it only print, and `src/writer/` does the work.

import { Option, type Command } from 'commander';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import { addQueryOptions, addReadingOptions, addTokenOptions, commonOptions, helpText } from '../options.js';
import { parseDuration, wholeNumber } from '../parsers.js';

const KEY_FILE_HELP = 'what "anchorlog key new" made';
const HISTORY_HELP = "the key history's file";
const KEY_NEW_EXAMPLE = 'anchorlog key new writer.key --name acme.example/writer';

export function addWriteCommands(program: Command): void {
  program.commandsGroup('Anchor and sign records:');
  addAnchorCommand(program);
  addSignCommand(program);
  addOpenCommand(program);
  addKeyCommands(program);
}

function addAnchorCommand(program: Command): void {
  const description = helpText(`
    Check files against their chains' anchors, sync them to disk, and anchor their last whole records. Running it again
    is safe. Exits 0 with checked receipts, 1 if a file is broken or contradicts its anchors, and 3 if an anchor is
    stored but not yet witnessed. Without a policy, the receipts' signatures are not checked. One bad file does not
    stop the others.

    With --follow it goes on through rotations, takes up new files, and waits out a log that is away. It keeps no state,
    so it can be killed and started again. On SIGINT or SIGTERM it anchors what is left and exits as above, with 1 if it
    reported a loss, or with 2 if the log is away. With --json it prints {tenant, chain, profile, records, added, index,
    published, proof} for each receipt, and {reason, detail, divergence} for each refusal or loss.

    While a file grows, a follower compares only the first and the last 4 KiB that it has read. It can therefore miss
    an edit between them that keeps the length, but the edited file still fails "verify".`);
  const command = withExample(
    program.command('anchor'),
    'anchorlog anchor audit.jsonl --every 100 --receipt audit.tlog-proof',
    "anchorlog anchor '/var/log/app/*.log' --profile lines --follow",
  )
    .summary("anchor the heads of files' chains in the log")
    .description(description)
    .argument('<files...>', 'files, folders or quoted globs; "-" is standard input, and .gz is unpacked')
    .option(
      '--chain <chain>',
      "the chain's name (default: the one in its first record, or else the file's name without .gz)",
    )
    .option(
      '--profile <profile>',
      'lines for any text, or json for any JSON (default: that of the anchors or the first record)',
    )
    .option('--private', 'make a new aat-ref-1 or nhe-1 chain private, as all other new chains are')
    .option('--every <records>', 'also anchor at every multiple of this, to narrow down a later change', wholeNumber(1))
    .option('--follow', 'keep anchoring as the files grow and rotate')
    .option('--new-generation', 'without --follow: the file was rotated, although the old one cannot be found')
    .option('--rotated-to <dir>', "where old files go, if that is not in or next to the file's folder")
    .option(
      '--interval <duration>',
      'with --follow, how often to anchor what is pending, even with --every (default: 2s)',
      parseDuration,
    )
    .addOption(commonOptions.vocabulary())
    .addOption(commonOptions.encoding())
    .option('--opened-by <vkey>', "the key that must have signed an aat-ref-1 chain's opening")
    .option('--receipt <file>', 'save the proof of the last anchor')
    .option('--no-wait', 'do not wait for the witnesses; exits 3');
  addTokenOptions(addReadingOptions(command))
    .addOption(commonOptions.json())
    .action(lazily(() => import('./anchor.js'), 'anchor'));
}

function addSignCommand(program: Command): void {
  const description = helpText(`
    Check a file's own hashes, then sign its head. This does not anchor it. A private chain is signed by its
    latest anchor, so anchor it first, and give a token. Exits 1 if the file is broken, and 3 if
    the head was to be published and is not yet witnessed.`);
  withExample(
    addReadingOptions(program.command('sign')),
    'anchorlog sign audit.jsonl --key writer.key --out audit.head --publish',
  )
    .summary("sign a chain's head with a writer's key")
    .description(description)
    .argument('<file>', "the chain's records")
    .requiredOption('--key <file>', KEY_FILE_HELP)
    .requiredOption('--out <file>', 'where to save the signed head')
    .option('--chain <chain>', "the chain's name (default: the one in its first record, or for lines the file's)")
    .option('--profile <profile>', "the records' format (default: that of the first record)")
    .addOption(commonOptions.encoding())
    .option('--publish', 'log a digest of it, so that it still counts after its key has ended')
    .addOption(commonOptions.tenant("whose chain it is (default with --publish: the token's)"))
    .addOption(commonOptions.log())
    .addOption(commonOptions.tokenFile())
    .addOption(commonOptions.policy())
    .addOption(commonOptions.origin())
    .action(lazily(() => import('./sign.js'), 'sign'));
}

function addOpenCommand(program: Command): void {
  withExample(program.command('open'), 'anchorlog open --key writer.key --tenant acme --chain ach_1')
    .summary('print a signed opening for a new chain')
    .description("Print {opening, previous_hash}, which give an aat-ref-1 chain's first record a signed opening.")
    .requiredOption('--key <file>', KEY_FILE_HELP)
    .requiredOption('--chain <chain>', "the chain's name")
    .addOption(commonOptions.tenant('whose chain it is'))
    .action(lazily(() => import('./sign.js'), 'open'));
}

function addKeyCommands(program: Command): void {
  const description = helpText(`
    Manage writers' keys and their history. "add", "rotate" and "revoke" need a token and a policy, and anchor the
    changed history. They exit as "anchor" does, and can be run again if they are interrupted.`);
  const key = withExample(program.command('key'), KEY_NEW_EXAMPLE)
    .summary("manage writers' keys and their history")
    .description(description);

  withExample(key.command('new'), KEY_NEW_EXAMPLE)
    .summary('make a signing key')
    .description('Make an Ed25519 signing key, and print its vkey.')
    .argument('<file>', 'where to keep it; never overwritten')
    .requiredOption('--name <name>', 'whose key it is')
    .action(lazily(() => import('./key.js'), 'create'));

  addKeyChange(key, 'add', 'anchorlog key add keys.jsonl "$VKEY"')
    .summary('add a key to the history')
    .description('Add a key to the history.')
    .argument('<vkey>', 'the key')
    .option('--only <chains...>', 'the only chains that it may sign (default: all)')
    .action(lazily(() => import('./key.js'), 'add'));

  addKeyChange(key, 'rotate', 'anchorlog key rotate keys.jsonl "$NEW_VKEY" --key old.key')
    .summary('replace a key with a new one')
    .description('End a key and add its successor, which the old key signs for.')
    .argument('<vkey>', 'the new key')
    .requiredOption('--key <file>', "the old key's file")
    .action(lazily(() => import('./key.js'), 'rotate'));

  addKeyChange(key, 'revoke', 'anchorlog key revoke keys.jsonl "$VKEY"')
    .summary('end a key for good')
    .description('End a key for good.')
    .argument('<vkey>', 'the key')
    .action(lazily(() => import('./key.js'), 'revoke'));

  withExample(key.command('list'), 'anchorlog key list keys.jsonl')
    .summary('list the keys in a history')
    .description("List the keys in a history's file, without checking its anchors.")
    .argument('<history>', HISTORY_HELP)
    .addOption(commonOptions.json())
    .action(lazily(() => import('./key.js'), 'list'));

  const proofs = withExample(key.command('proofs'), 'anchorlog key proofs keys.jsonl --policy policy --tenant acme')
    .summary('fetch the proofs of where keys ended')
    .description('Fetch the proofs of where keys ended into HISTORY.proofs, from the log or its mirrors.')
    .argument('<history>', HISTORY_HELP)
    .addOption(keysChainOption());
  addQueryOptions(proofs, 'whose key history it is').action(lazily(() => import('./key.js'), 'fetchProofs'));
}

/** Starts a subcommand that adds a record to the key history and anchors it. */
function addKeyChange(key: Command, name: string, example: string): Command {
  return withExample(withReadTokens(key.command(name)), example)
    .argument('<history>', HISTORY_HELP)
    .addOption(keysChainOption())
    .addOption(commonOptions.log())
    .addOption(commonOptions.tokenFile())
    .addOption(commonOptions.tenant())
    .addOption(commonOptions.policy())
    .addOption(commonOptions.origin());
}

function keysChainOption(): Option {
  return new Option('--keys-chain <chain>', "the key history's chain (default: keys)");
}
