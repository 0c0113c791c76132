import { Command, Help } from 'commander';
import { addAskingOptions, addTokenOptions, addVerdictOptions } from '../../../dist/src/cli/options.js';
import { anchorlogProgram } from '../../../dist/src/cli/program.js';
import { withStoreOption } from '../../../dist/src/service/admin/store-options.js';
import { witnessProgram } from '../../../dist/witness/program.js';
import { code, list, page, table, wrap } from './markdown.js';

const INTRODUCTION = `
This page lists every command of \`anchorlog\` and \`anchorlog-witness\`. Each one's \`--help\` has the same text and
an example. In a clone, put \`npx\` before a command. The [glossary](../concepts.md#glossary) defines the terms.

## Exit codes

A command exits 0 if it succeeds, 1 if it finds something wrong with what it checks, and 3 if it cannot confirm the
result yet. A wrong call or any other error is one line on standard error, and exit code 2.

With \`--json\`, a command that exits 2 also prints \`{"error": MESSAGE}\` on standard output. If \`anchor\`,
\`append\`, \`analyze\`, \`key list\` or \`reconcile\` refuses a file, it exits 1 and prints \`{reason, detail}\`.

## Times and durations

A time is in RFC 3339, or is a date with the year first, which means 00:00 UTC. A time of day needs a zone. A duration
is a whole number of seconds, or a whole number with \`s\`, \`m\`, \`h\` or \`d\`.

## Read tokens

\`--read-tokens\` names a file with the token for each log or witness that is not public:

\`\`\`json
{ "version": 1, "tokens": { "https://audit.example.com": "TOKEN", "https://witness.example.org/w": "ANOTHER" } }
\`\`\`

A token goes only to the server with exactly that URL prefix, as the policy, \`--log\` or \`--from\` gives it, and to
the logs that a witness serves there. No redirect is followed. The library takes the \`tokens\` object as
\`readTokens\`.

## Shared options

These mean the same in every command that lists them as shared. An environment variable stands in for an option that
is not given, and \`ANCHORLOG_TENANT\` does so for every \`--tenant\` but that of \`evidence\`. \`ANCHORLOG_TOKEN\`
holds the token itself, which is never an argument.`;

const help = new Help();

/** The options that src/cli/options.ts and `--store` add to several commands. */
const SHARED_OPTIONS = [
  ...addTokenOptions(new Command()).options,
  ...addAskingOptions(new Command(), '').options.filter(({ long }) => ['--read-tokens', '--timeout'].includes(long)),
  ...addVerdictOptions(new Command()).options,
  ...withStoreOption(new Command()).options,
];

/** A command may give a shared option's name another meaning, so the help must match too. */
const isShared = (option) =>
  SHARED_OPTIONS.some(({ flags, description }) => flags === option.flags && description === option.description);

/** Marks as code what the help writes in quotes, and options and lists of JSON fields. */
const markCode = (text) =>
  text.replace(/"([^"]*)"|--[a-z][a-z-]*|\{(?:[^{}]|\{[^{}]*\})*\}/g, (whole, quoted) => code(quoted ?? whole));

/** The table of shared options names the environment variables, so they are left out everywhere else. */
const describeOption = (option) => markCode(help.optionDescription(option).replace(/ \(env: \w+\)$/, ''));

const subcommandsOf = (command) => help.visibleCommands(command).filter((one) => one.name() !== 'help');
const fullName = (command) => (command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name());

function describeParameters(command) {
  const { registeredArguments, options } = command;
  const shared = options.filter(isShared).map(({ long }) => code(long));
  const argumentItem = (argument) => {
    const name = argument.name() + (argument.variadic ? '...' : '');
    return `${code(argument.required ? `<${name}>` : `[${name}]`)}: ${markCode(help.argumentDescription(argument))}`;
  };
  const optionItem = (option) =>
    `${code(option.flags)}${option.mandatory ? ' (required)' : ''}: ${describeOption(option)}`;
  return list([
    ...registeredArguments.map(argumentItem),
    ...options.filter((option) => !isShared(option)).map(optionItem),
    ...(shared.length > 0 ? [`Shared: ${shared.join(', ')}`] : []),
  ]);
}

function describeCommand(command, level = '###') {
  const paragraphs = markCode(command.description()).split('\n\n');
  return [
    `${level} ${fullName(command)}`,
    paragraphs.map((paragraph) => wrap(paragraph)),
    describeParameters(command),
    subcommandsOf(command).map((subcommand) => describeCommand(subcommand, `${level}#`)),
  ];
}

/** Lists a program's commands under the headings of its `--help`. */
function describeGroups(program, defaultHeading) {
  const commands = subcommandsOf(program);
  const headingOf = (command) => command.helpGroup().replace(/:$/, '') || defaultHeading;
  return [...new Set(commands.map(headingOf))].map((heading) => [
    `## ${heading}`,
    commands.filter((command) => headingOf(command) === heading).map((command) => describeCommand(command)),
  ]);
}

export function commandsPage() {
  const sharedRows = SHARED_OPTIONS.map((option) => [
    code(option.flags),
    option.envVar ? code(option.envVar) : '',
    describeOption(option),
  ]);
  return page(
    'Commands',
    "the commands' help",
    INTRODUCTION,
    table(['Option', 'Environment', 'Meaning'], sharedRows),
    describeGroups(anchorlogProgram()),
    describeGroups(witnessProgram(), 'Run a witness'),
  );
}
