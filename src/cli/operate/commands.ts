// This folder has the commands with which an operator sets up a log, runs it, and manages its witnesses and tokens.
// Start with this file, which declares them, and then `init.ts` and `serve.ts`.

import { Option, type Command } from 'commander';
import { withSshKeyOption } from '../../service/admin/key-options.js';
import { asInit, withStoreOption } from '../../service/admin/store-options.js';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import { addQueryOptions, commonOptions, findLogOwner, helpText } from '../options.js';
import { parseDuration, parseTime } from '../parsers.js';

const ADD_WITNESS_EXAMPLE = 'anchorlog policy add-witness log/policy w1 "$(cat w1.vkey)" https://witness.example.org';
const QUORUM_EXAMPLE = 'anchorlog policy quorum log/policy all';
const AS_OPERATOR = '--log http://127.0.0.1:7300 --token-file log/operator.token';
const TOKEN_CREATE_EXAMPLE = `anchorlog token create --tenant acme --scopes anchor ${AS_OPERATOR}`;
const STOPPED_POLICY_HELP = "a stopped log's policy (default: DIR/policy)";

export function addOperateCommands(program: Command): void {
  program.commandsGroup('Run a log:');
  addInitCommand(program);
  addJoinCommand(program);
  addServeCommand(program);
  addDoctorCommand(program);
  addPolicyCommands(program);
  addTokenCommands(program);
  addListEntryCommand(program);
  addMonitorCommand(program);
  addWitnessExportCommand(program);
  addWitnessAnswerCommand(program);
}

function addInitCommand(program: Command): void {
  const init = lazily(() => import('./init.js'), 'init');
  withExample(
    asInit(withSshKeyOption(program.command('init')), findLogOwner, init),
    'anchorlog init ./log --origin audit.example.com/log',
  )
    .summary("make a log's key and folder")
    .description(
      'Make a log: its keys, store, config.json, policy ("quorum none") and operator.token. Prints its vkey, and does only that when it is repeated.',
    )
    .argument('<dir>', 'the folder to set up')
    .requiredOption('--origin <origin>', "the log's name, for good, such as audit.example.com/log");
}

function addServeCommand(program: Command): void {
  withExample(withStoreOption(program.command('serve'), findLogOwner), 'anchorlog serve ./log --listen 127.0.0.1:7300')
    .summary('run a log')
    .description('Run a log until SIGTERM.')
    .argument('<dir>', "the log's folder")
    .option('--listen <host:port>', 'where to listen (default: "listen" in DIR/config.json)')
    .option('--policy <file>', 'the witnesses to publish to, and their quorum (default: DIR/policy)')
    .action(lazily(() => import('./serve.js'), 'serve'));
}

function addJoinCommand(program: Command): void {
  withExample(program.command('join'), 'anchorlog join ./log "$(cat witness.txt)" --url https://audit.example.com')
    .summary("put a witness into a log's policy")
    .description(
      "Put a witness and the log's URL into DIR/policy, for the log and its auditors. The first is the quorum.",
    )
    .argument('<dir>', "the log's folder")
    .argument('<witness...>', 'its vkey and URL, as "anchorlog-witness join" prints them')
    .option('--url <url>', 'where writers and auditors reach the log')
    .option('--name <name>', "what to call the witness in the policy (default: its key's name)")
    .action(lazily(() => import('./join.js'), 'join'));
}

function addDoctorCommand(program: Command): void {
  const description = helpText(`
    Check a log's keys, policy, witnesses, clocks, disk and backups, and say what to do. It changes nothing.
    Exits 1 if a check fails, and 3 for a warning. With --json it prints {checks}.`);
  withExample(withReadTokens(program.command('doctor')), 'anchorlog doctor ./log --backups /var/backups/anchorlog')
    .summary("check a log's deployment, and say what to do")
    .description(description)
    .argument('<dir>', "the log's folder")
    .option('--policy <file>', "the log's policy (default: DIR/policy)")
    .option('--backups <dir>', 'the folder of its backups')
    .addOption(commonOptions.json())
    .action(lazily(() => import('./doctor.js'), 'doctor'));
}

function addListEntryCommand(program: Command): void {
  withExample(program.command('list-entry'), 'anchorlog list-entry ./log --contact ops@example.com')
    .summary("print the log's entry for a witness network")
    .description("Print the log's entry for a witness network's log list, with the largest qpd in config.json.")
    .argument('<dir>', "the log's folder")
    .requiredOption('--contact <text>', "how people can reach the log's operator")
    .action(lazily(() => import('./list-entry.js'), 'listEntry'));
}

function addPolicyCommands(program: Command): void {
  const description = helpText(`
    Edit a policy file. These commands keep its comments, and save nothing unless the result is valid. They ask the
    witnesses which of them are mirrors, and warn if the quorum can be met without one.`);
  const policy = withExample(program.command('policy'), ADD_WITNESS_EXAMPLE, QUORUM_EXAMPLE)
    .summary('add witnesses and set the quorum in a policy file')
    .description(description);
  const subcommand = (name: string, example: string): Command =>
    withExample(withReadTokens(policy.command(name)), example)
      .argument('<file>', 'the policy file')
      .option('--offline', 'do not ask the witnesses whether they are mirrors');

  subcommand('add-log', 'anchorlog policy add-log auditor.policy "$(cat log.vkey)" https://audit.example.com')
    .summary("add a log's key")
    .description("Add a log's key, and make the file if there is none.")
    .argument('<vkey>', 'what "anchorlog init" printed')
    .argument('[url]', 'where the log is served')
    .action(lazily(() => import('./policy.js'), 'addLog'));

  subcommand('add-witness', ADD_WITNESS_EXAMPLE)
    .summary('add a witness')
    .description('Add a witness. It counts only once you have set the quorum again.')
    .argument('<name>', 'what to call it in this file')
    .argument('<vkey>', 'what "anchorlog-witness init" printed')
    .argument('[url]', 'where it is served; the log and "verify" need this')
    .action(lazily(() => import('./policy.js'), 'addWitness'));

  subcommand('rotate-witness', 'anchorlog policy rotate-witness log/policy w1 "$(cat w1-new.vkey)"')
    .summary("replace a witness's key")
    .description("Put a witness's new key in the place of its old one, which stays listed outside the quorum.")
    .argument('<name>', 'its name in this file')
    .argument('<vkey>', 'what "anchorlog-witness rotate-key" printed')
    .action(lazily(() => import('./policy.js'), 'rotateWitness'));

  subcommand('add-group', 'anchorlog policy add-group log/policy partners 2 w1 w2 w3')
    .summary('add a group of witnesses')
    .description('Add a group, which cosigns when enough of its members do.')
    .argument('<name>', 'what to call it in this file')
    .argument('<threshold>', '"all", "any" or a number')
    .argument('<members...>', 'witnesses and other groups')
    .action(lazily(() => import('./policy.js'), 'addGroup'));

  subcommand('quorum', QUORUM_EXAMPLE)
    .summary('set whose cosignatures a checkpoint needs')
    .description('Set whose cosignatures a checkpoint needs.')
    .argument('<rule>', 'a witness, a group, "none", or "all", "any" or a number of the members')
    .argument('[members...]', 'default: every witness and group that is in no group')
    .action(lazily(() => import('./policy.js'), 'setQuorum'));

  subcommand('remove', 'anchorlog policy remove log/policy w1')
    .summary('remove a witness or a group')
    .description('Remove a witness or a group that nothing refers to.')
    .argument('<name>', 'its name in this file')
    .action(lazily(() => import('./policy.js'), 'remove'));

  subcommand('show', 'anchorlog policy show log/policy')
    .summary('check and explain a policy file')
    .description('Check a policy file, and say what it asks for.')
    .action(lazily(() => import('./policy.js'), 'show'));
}

function addTokenCommands(program: Command): void {
  const token = withExample(program.command('token'), TOKEN_CREATE_EXAMPLE)
    .summary("make, list, confirm and revoke tenants' tokens")
    .description('Manage the tokens of a running log, with the operator\'s token or one with the scope "admin".');
  const subcommand = (name: string, example: string): Command =>
    withExample(token.command(name), example)
      .addOption(commonOptions.log())
      .addOption(commonOptions.tokenFile())
      .addOption(commonOptions.policy())
      .addOption(commonOptions.origin());

  subcommand('create', TOKEN_CREATE_EXAMPLE)
    .summary('make a token')
    .description('Make a token and print it. It cannot be shown again.')
    .addOption(commonOptions.tenant('the tenant that it belongs to'))
    .requiredOption(
      '--scopes <scopes...>',
      'what it may do: anchor, publish, append, read, proof, content, redact, admin',
    )
    .option('--expires <time>', 'when it stops working (default: never)', parseTime)
    .option('--chains <chains...>', 'only these chains')
    .option('--records-from <time>', 'only records that claim this time or a later one', parseTime)
    .option('--records-until <time>', 'only records that claim a time before this', parseTime)
    .option('--for-purpose <purpose>', 'only requests that state this --purpose')
    .addOption(commonOptions.json())
    .action(lazily(() => import('./token.js'), 'create'));

  subcommand('list', `anchorlog token list ${AS_OPERATOR}`)
    .summary('list tokens')
    .description('List tokens, without their secrets.')
    .addOption(commonOptions.json())
    .action(lazily(() => import('./token.js'), 'list'));

  subcommand('confirm', `anchorlog token confirm --all ${AS_OPERATOR}`)
    .summary('make tokens from a backup or a copy work again')
    .description('Make tokens work again after a restore, a recovery or a copy. You vouch that none was revoked since.')
    .argument('[id...]', 'as "token list" shows them')
    .option('--all', 'every token that is not revoked')
    .action(lazily(() => import('./token.js'), 'confirm'));

  subcommand('revoke', `anchorlog token revoke 3f9a1c0e5b7d2a44 ${AS_OPERATOR}`)
    .summary('revoke a token')
    .description('Make a token stop working at once.')
    .argument('<id>', 'as "token list" shows it')
    .action(lazily(() => import('./token.js'), 'revoke'));
}

function addMonitorCommand(program: Command): void {
  const description = helpText(`
    Follow any tlog-tiles log and its witnesses, and keep evidence of a split view, a rollback, a false status or a
    stall. It runs until SIGTERM, and prints a round when its findings change, or every round with --json. Exits by
    its last whole round: 0 if all is sound, 1 for misbehaviour, and 3 if a server has stalled or cannot be reached,
    or a chain is overdue.`);
  const command = withExample(program.command('monitor'), 'anchorlog monitor --policy policy --state ./monitor --once')
    .summary('watch a log and its witnesses for misbehaviour')
    .description(description)
    .requiredOption('--state <dir>', 'where to remember what was seen, and to keep evidence');
  addQueryOptions(command, 'a tenant whose roster to check in every round')
    .option('--chain <chain...>', "that tenant's chains to check in every round; one with no anchor is overdue")
    .option(
      '--expect-every <duration>',
      "how long each --chain, or else each of the tenant's chains, may go without an anchor; a rotated file counts as one",
      parseDuration,
    )
    .option('--all-chains', "expect the tenant's other chains too, besides each --chain")
    .option('--expect <file>', 'the names of its chains, one on each line (default: with a token, ask the log)')
    .option('--ended <chain...>', 'chains not to expect: names, tags, or the start of a name followed by *')
    .addOption(commonOptions.tokenFile())
    .addOption(new Option('--once', 'look once, and exit').conflicts(['interval', 'listen']))
    .addOption(
      new Option('--interval <duration>', 'the pause between rounds, from 1s to 1d')
        .argParser(parseDuration)
        .default(60, '1m'),
    )
    .addOption(
      new Option('--stall-after <duration>', 'how long a server may make no progress')
        .argParser(parseDuration)
        .default(900, '15m'),
    )
    .option('--listen <host:port>', 'serve /metrics there, in plain HTTP with no token')
    .addOption(commonOptions.json())
    .action(lazily(() => import('./monitor.js'), 'monitor'));
}

function addWitnessExportCommand(program: Command): void {
  withExample(program.command('witness-export'), 'anchorlog witness-export ./log --out /media/usb/log.export')
    .summary('save what a disconnected witness lacks')
    .description('Save what a disconnected witness lacks, for "anchorlog-witness import". It works while the log runs.')
    .argument('<dir>', "the log's folder")
    .requiredOption('--out <file>', 'where to save it')
    .option('--witness <names...>', 'for whom (default: every witness of the policy that has no URL)')
    .option('--policy <file>', STOPPED_POLICY_HELP)
    .action(lazily(() => import('./exchange.js'), 'saveWitnessExport'));
}

function addWitnessAnswerCommand(program: Command): void {
  const description = helpText(`
    Count the cosignature in a disconnected witness's answer towards the quorum. It works while the log runs. Exits 0
    if that checkpoint has its quorum, 3 if not yet, and 1 if the witness knows of a tree that the store lacks, which
    halts the log.`);
  withExample(program.command('witness-answer'), 'anchorlog witness-answer ./log /media/usb/log.answer')
    .summary("take in a disconnected witness's answer")
    .description(description)
    .argument('<dir>', "the log's folder")
    .argument('<file>', 'what "anchorlog-witness import" wrote')
    .option('--policy <file>', STOPPED_POLICY_HELP)
    .action(lazily(() => import('./exchange.js'), 'takeAnswer'));
}
