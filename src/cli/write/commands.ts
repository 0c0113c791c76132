import { Option, type Command } from 'commander';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import { addAskingOptions, flags } from '../options.js';
import { parseDuration, wholeNumber } from '../parsers.js';

// This folder has the commands of someone who keeps a chain in files. `src/writer/` does their work.

export function addWriteCommands(program: Command): void {
  program.commandsGroup('Anchor and sign records:');
  addAnchorCommand(program);
  addSignCommands(program);
  addKeyCommands(program);
}

function addAnchorCommand(program: Command): void {
  withExample(
    program.command('anchor'),
    'anchorlog anchor audit.jsonl --every 100 --receipt audit.tlog-proof',
    'anchorlog anchor app.log --profile lines --follow',
  )
    .summary("anchor a chain's head in the log")
    .description(
      "Check a file against its chain's anchors, then anchor its new head. Exits 0 with a checked receipt, 1 if the " +
        'file is broken or contradicts its anchors, 3 if the anchor is stored but not yet witnessed, and 2 otherwise. ' +
        'With --follow it runs until SIGINT or SIGTERM (exit 0 or 3), or until the file is rotated or rewritten (exit 1).',
    )
    .argument('<file>', "the chain's records; .gz is unpacked")
    .option('--chain <chain>', "the chain's name (default: the one in its first record; for lines, the file's name)")
    .option('--profile <profile>', 'aat-ref-1, nhe-1 or lines (default: that of the anchors, or of the first record)')
    .option('--every <records>', 'also anchor at every multiple of this, to narrow down a later change', wholeNumber(1))
    .option('--follow', 'keep anchoring as the file grows')
    .option('--interval <duration>', 'with --follow, how often to anchor what is pending (default: 2s)', parseDuration)
    .option('--vocabulary <file>', 'the only event types that aat-ref-1 records may have')
    .option('--opened-by <vkey>', "the key that must have signed an aat-ref-1 chain's opening")
    .option('--receipt <file>', 'save the proof of the last anchor')
    .option('--no-wait', 'do not wait for the witnesses; exits 3')
    .addOption(flags.log())
    .addOption(flags.tokenFile())
    .addOption(flags.purpose())
    .addOption(flags.tenant("refuse a token that is not this tenant's"))
    .addOption(flags.policy())
    .addOption(flags.origin())
    .addOption(flags.json())
    .action(lazily(() => import('./anchor.js'), 'anchor'));
}

function addSignCommands(program: Command): void {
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
    .action(lazily(() => import('./sign.js'), 'sign'));

  withExample(program.command('open'), 'anchorlog open --key writer.key --tenant acme --chain ach_1')
    .description("print the fields that give an aat-ref-1 chain's first record a signed opening")
    .requiredOption('--key <file>', 'what "anchorlog key new" made')
    .requiredOption('--chain <chain>', "the chain's name")
    .addOption(flags.tenant('whose chain it is'))
    .action(lazily(() => import('./sign.js'), 'open'));
}

const HISTORY = "the key history's file";
const NEW_EXAMPLE = 'anchorlog key new writer.key --name acme.example/writer';

const keysChain = (): Option => new Option('--keys-chain <chain>', "the key history's chain (default: keys)");

function addKeyCommands(program: Command): void {
  const key = withExample(program.command('key'), NEW_EXAMPLE).description("manage writers' keys and their history");
  const changing = (name: string, example: string, description: string): Command =>
    withExample(withReadTokens(key.command(name)), `anchorlog key ${name} keys.jsonl ${example}`)
      .description(description)
      .argument('<history>', HISTORY)
      .addOption(keysChain())
      .addOption(flags.log())
      .addOption(flags.tokenFile())
      .addOption(flags.tenant("refuse a token that is not this tenant's"))
      .addOption(flags.policy())
      .addOption(flags.origin());

  withExample(key.command('new'), NEW_EXAMPLE)
    .description('make a signing key, and print its vkey')
    .argument('<file>', 'where to keep it; never overwritten')
    .requiredOption('--name <name>', 'whose key it is')
    .action(lazily(() => import('./key.js'), 'create'));
  changing('add', '"$VKEY"', 'add a key to the history, and anchor that')
    .argument('<vkey>', 'the key')
    .option('--only <chains...>', 'the only chains that it may sign (default: all)')
    .action(lazily(() => import('./key.js'), 'add'));
  changing('rotate', '"$NEW_VKEY" --key old.key', 'replace a key with one that it signs for, and anchor that')
    .argument('<vkey>', 'the new key')
    .requiredOption('--key <file>', "the old key's file")
    .action(lazily(() => import('./key.js'), 'rotate'));
  changing('revoke', '"$VKEY"', 'end a key for good, and anchor that')
    .argument('<vkey>', 'the key')
    .action(lazily(() => import('./key.js'), 'revoke'));
  withExample(key.command('list'), 'anchorlog key list keys.jsonl')
    .description('list the keys in a history, by the word of its file alone')
    .argument('<history>', HISTORY)
    .addOption(flags.json())
    .action(lazily(() => import('./key.js'), 'list'));
  const proofs = withExample(key.command('proofs'), 'anchorlog key proofs keys.jsonl --policy policy --tenant acme')
    .description('fetch the proofs of where keys ended into HISTORY.proofs, from the log or its mirrors')
    .argument('<history>', HISTORY)
    .addOption(keysChain());
  addAskingOptions(proofs, 'whose key history it is').action(lazily(() => import('./key.js'), 'fetchProofs'));
}
