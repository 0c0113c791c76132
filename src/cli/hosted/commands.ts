import { Option, type Command } from 'commander';
import { lazily, withExample } from '../../terminal/program.js';
import { addTokenOptions, flags } from '../options.js';
import { parseTime, wholeNumber } from '../parsers.js';
import { parseField, parseRetention } from './protected-field.js';

// This folder has the commands for chains whose records the log keeps. Each needs a tenant's token.

export function addHostedCommands(program: Command): void {
  program.commandsGroup('Keep records in the log:');
  addAppendCommand(program);
  addRecordsCommands(program);
  addSettingsCommand(program);
}

function addAppendCommand(program: Command): void {
  const command = withExample(program.command('append'), 'anchorlog append records.jsonl --chain orders')
    .summary('send records to a chain that the log hosts')
    .description(
      'Have the log link, store and anchor records. Exits 0 with a checked receipt, 1 if a record is refused, 3 if ' +
        'they are stored but not yet witnessed, and 2 otherwise.',
    )
    .argument('<file>', 'JSON records, linked or not; "-" is standard input')
    .requiredOption('--chain <chain>', "the chain's name")
    .addOption(new Option('--profile <profile>', 'default: that of the first record').choices(['aat-ref-1', 'nhe-1']))
    .option('--idempotency-key <key>', 'running again with the same key and file appends nothing twice')
    .addOption(flags.json());
  addTokenOptions(command).action(lazily(() => import('./append.js'), 'append'));
}

function addRecordsCommands(program: Command): void {
  const records = withExample(
    program.command('records'),
    'anchorlog records',
    'anchorlog records --chain orders > orders.jsonl',
    'anchorlog records --task task_9018',
  )
    .summary("list a tenant's hosted chains, or read and search their records")
    .description(
      'With no option, list the hosted chains. With --chain alone, print its records as JSON Lines, which "verify" ' +
        'takes. With a filter, print a line of {chain, position, record} for each match, in the order of their times.',
    )
    .option('--chain <chain>', 'only this chain')
    .option('--from <position>', 'with --chain alone: the first record, counted from 1', wholeNumber(1))
    .option('--to <position>', 'with --chain alone: the last record', wholeNumber(1))
    .option('--task <id>', 'with this task_id or request_id')
    .option('--actor <id>', "with this actor's id or subject_id")
    .option('--event-type <type>', 'with this event_type or capture_mode')
    .option('--since <time>', 'that claim this time or a later one', parseTime)
    .option('--until <time>', 'that claim a time before this', parseTime)
    .addOption(flags.json());
  addTokenOptions(records).action(lazily(() => import('./records.js'), 'showRecords'));

  const ofRecord = (name: string, example: string): Command =>
    addTokenOptions(
      withExample(program.command(name), example)
        .requiredOption('--chain <chain>', "the chain's name")
        .requiredOption('--record <position>', "the record's position, counted from 1", wholeNumber(1)),
    );

  ofRecord('content', 'anchorlog content --chain agent-7 --record 12 --out reasoning.txt')
    .description("fetch a hosted record's content")
    .option('--field <path>', 'which protected field, for an aat-ref-1 record')
    .option('--out <file>', 'save it there (default: print it)')
    .action(lazily(() => import('./records.js'), 'showContent'));

  ofRecord('redact', 'anchorlog redact --chain agent-7 --record 12 --reason "erasure request 311"')
    .description("erase a hosted record's content for good; exits 3 if it is still leaving the store's files")
    .requiredOption('--reason <text>', "why; it goes into the tenant's events, which cannot be erased")
    .option('--field <path>', 'only this protected field')
    .action(lazily(() => import('./records.js'), 'redact'));
}

function addSettingsCommand(program: Command): void {
  const command = withExample(
    program.command('settings'),
    'anchorlog settings --protect action.parameters=30d --content-retention 90d',
  )
    .description("show, or with an admin token change, a tenant's vocabulary, protected fields and retention")
    .option('--add-event-types <types...>', 'extend the vocabulary; a type cannot be taken out again')
    .option(
      '--protect <paths...>',
      'lift these aat-ref-1 fields out of new records; PATH=DURATION keeps one only so long',
      parseField,
    )
    .option('--unprotect <paths...>', 'stop lifting these fields')
    .option(
      '--content-retention <duration>',
      'erase nhe-1 content after this long, or "none"; it applies to old content too',
      parseRetention,
    )
    .option('--vocabulary', 'print only the vocabulary, as a file for "verify --vocabulary"');
  addTokenOptions(command).action(lazily(() => import('./settings.js'), 'settings'));
}
