// This folder has the commands for hosted chains, whose records the log keeps. Start with this file, which declares
// them. Each one needs a tenant's token, and reaches the log only through the client in `src/client/`.

import { Option, type Command } from 'commander';
import { lazily, withExample } from '../../terminal/program.js';
import { withKeptContent } from '../agents/commands.js';
import { addTokenOptions, commonOptions, helpText } from '../options.js';
import { parseTime, wholeNumber } from '../parsers.js';
import { parseField, parseRetention } from './protected-field.js';

export function addHostedCommands(program: Command): void {
  program.commandsGroup('Keep records in the log:');
  addAppendCommand(program);
  addRecordsCommand(program);
  addContentCommand(program);
  addRedactCommand(program);
  addSettingsCommand(program);
}

function addAppendCommand(program: Command): void {
  const description = helpText(`
    Have the log link, store and anchor records, up to 1,000 at a time. If it stops part way, it says how to go on
    without appending any twice. Exits 0 with a checked receipt, 1 if a record is refused, and 3 if they are stored but
    not yet witnessed. With --json a refusal is {reason, detail, line, chain, records}, where "records" counts those
    appended before it.`);
  const command = withExample(program.command('append'), 'anchorlog append records.jsonl --chain orders')
    .summary('send records to a chain that the log hosts')
    .description(description)
    .argument('<file>', 'JSON records, linked or not; "-" is standard input')
    .requiredOption('--chain <chain>', "the chain's name")
    .addOption(new Option('--profile <profile>', 'default: that of the first record').choices(['aat-ref-1', 'nhe-1']))
    .option('--idempotency-key <key>', 'running again with the same key and file appends nothing twice')
    .addOption(commonOptions.json());
  addTokenOptions(command).action(lazily(() => import('./append.js'), 'append'));
}

function addRecordsCommand(program: Command): void {
  const description = helpText(`
    With no option, list the hosted chains. With --chain alone, print its records as JSON Lines, which "verify" takes.
    With a filter, print a line of {chain, position, record} for each match, in the order of their times.`);
  const command = withExample(
    program.command('records'),
    'anchorlog records',
    'anchorlog records --chain orders > orders.jsonl',
    'anchorlog records --task task_9018',
  )
    .summary('list hosted chains, or read and search their records')
    .description(description)
    .option('--chain <chain>', 'only this chain')
    .option('--from <position>', 'with --chain alone: the first record, counted from 1', wholeNumber(1))
    .option('--to <position>', 'with --chain alone: the last record', wholeNumber(1))
    .option('--task <id>', 'only records with this task_id or request_id')
    .option('--actor <id>', "only records with this actor's id or subject_id")
    .option('--event-type <type>', 'only records with this event_type or capture_mode')
    .option('--since <time>', 'only records that claim this time or a later one', parseTime)
    .option('--until <time>', 'only records that claim a time before this', parseTime)
    .addOption(commonOptions.json());
  addTokenOptions(command).action(lazily(() => import('./records.js'), 'showRecords'));
}

function addContentCommand(program: Command): void {
  const description = helpText(`
    With --chain, fetch a hosted record's content. With a file, show the arguments, input or result that its recorder
    kept, if they match the record's digests; anchors are not checked. That exits 1 if they do not or the chain is
    broken, 2 for a wrong key, and 3 if they were never kept, have expired or are missing.`);
  const command = withExample(
    withRecordOptions(program.command('content'), 'option'),
    'anchorlog content --chain agent-7 --record 12 --out reasoning.txt',
    'anchorlog content agent.jsonl --record 7 --content-key-file content.key',
  )
    .summary("show a hosted record's content, or what a recorder kept")
    .description(description)
    .option('--field <path>', 'which protected field, for an aat-ref-1 record')
    .option('--out <file>', 'save it there (default: print it)');
  addTokenOptions(
    withKeptContent(
      command,
      lazily(() => import('./records.js'), 'showContent'),
    ),
  );
}

function addRedactCommand(program: Command): void {
  const command = withExample(
    withRecordOptions(program.command('redact')),
    'anchorlog redact --chain agent-7 --record 12 --reason "erasure request 311"',
  )
    .summary("erase a hosted record's content for good")
    .description("Erase a hosted record's content for good. Exits 3 while the content is still in the store's files.")
    .requiredOption('--reason <text>', "why; it goes into the tenant's events, which cannot be erased")
    .option('--field <path>', 'only this protected field');
  addTokenOptions(command).action(lazily(() => import('./records.js'), 'redact'));
}

function addSettingsCommand(program: Command): void {
  const command = withExample(
    program.command('settings'),
    'anchorlog settings --protect action.parameters=30d --content-retention 90d',
  )
    .summary("show or change a tenant's settings")
    .description("Show a tenant's vocabulary, protected fields and retention, or change them with an admin token.")
    .option('--add-event-types <types...>', 'extend the vocabulary; a type cannot be taken out again')
    .option(
      '--protect <paths...>',
      'keep these aat-ref-1 fields of new records apart, as erasable content; PATH=DURATION sets a retention',
      parseField,
    )
    .option('--unprotect <paths...>', 'stop protecting these fields in new records')
    .option(
      '--content-retention <duration>',
      'erase nhe-1 content after this long, or "none"; it applies to old content too',
      parseRetention,
    )
    .option(
      '--record-retention <duration>',
      'remove whole records this long after they were witnessed, or "none"; it applies to old records too',
      parseRetention,
    )
    .option('--vocabulary', 'print only the vocabulary, as a file for "verify --vocabulary"');
  addTokenOptions(command).action(lazily(() => import('./settings.js'), 'settings'));
}

/** Adds the options that name one hosted record. */
function withRecordOptions(command: Command, add: 'option' | 'requiredOption' = 'requiredOption'): Command {
  command[add]('--chain <chain>', "the chain's name");
  return command[add]('--record <position>', "the record's position, counted from 1", wholeNumber(1));
}
