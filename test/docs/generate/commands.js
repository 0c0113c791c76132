import { Command, Help } from 'commander';
import { addQueryOptions, addTokenOptions, addVerdictOptions, commonOptions } from '../../../dist/src/cli/options.js';
import { anchorlogProgram } from '../../../dist/src/cli/program.js';
import { witnessProgram } from '../../../dist/witness/program.js';
import { code, list, page, wrap } from './markdown.js';

const INTRODUCTION = `
Optional arguments are in brackets. A command's \`--help\` explains it in full, with its options, environment
variables, exit codes and JSON output.

## Exit codes

A command exits 0 if it succeeds, 1 if it finds something wrong with what it checks, and 3 if it cannot confirm the
result yet. A wrong call or any other error is one line on standard error, and exit code 2.

With \`--json\`, a command that exits 2 also prints \`{"error": MESSAGE}\` on standard output. If \`anchor\`,
\`append\`, \`analyze\`, \`key list\` or \`reconcile\` refuses a file, it exits 1 and prints \`{reason, detail}\`.

## Times and durations

A time is in RFC 3339, or is a date with the year first, which means 00:00 UTC. A duration is a whole number with
\`s\` (the default), \`m\`, \`h\` or \`d\`.

## Read tokens

\`--read-tokens\` names a file like this:

\`\`\`json
{ "version": 1, "tokens": { "https://audit.example.com": "TOKEN", "https://witness.example.org/w": "ANOTHER" } }
\`\`\`

A token goes only to the server with exactly that URL prefix, and to the logs that a witness serves there. No redirect
is followed. The library takes the \`tokens\` object as \`readTokens\`.

## Shared options

Usage lines name these sets:`;

const help = new Help();

/** The sets of options that src/cli/options.ts adds to several commands, by their names in a usage line. */
const OPTION_SETS = Object.entries({
  'TOKEN-OPTIONS': addTokenOptions(new Command()).options,
  'QUERY-OPTIONS': addQueryOptions(new Command(), '').options.filter(({ long }) => long !== '--tenant'),
  'VERDICT-OPTIONS': addVerdictOptions(new Command()).options,
  'LOG-OPTIONS': ['log', 'tokenFile', 'policy', 'origin'].map((name) => commonOptions[name]()),
});

/** The page gives other commands only their summaries. These have a warning that a summary would leave out. */
const DESCRIBED_IN_FULL = new Set(
  ['proof', 'tenant-key', 'policy add-witness', 'token create'].map((name) => `anchorlog ${name}`),
);

/** A command may give a shared option's name another meaning, so the help must match too. */
const includes = (options, { flags, description }) =>
  options.some((option) => option.flags === flags && option.description === description);

/** Marks as code what the help writes in quotes, and options and lists of JSON fields. */
const markCode = (text) =>
  text.replace(/"([^"]*)"|--[a-z][a-z-]*|\{(?:[^{}]|\{[^{}]*\})*\}/g, (whole, quoted) => code(quoted ?? whole));

const subcommandsOf = (command) => help.visibleCommands(command).filter((one) => one.name() !== 'help');
const fullName = (command) => (command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name());

function describeSharedOptions() {
  return list(OPTION_SETS.map(([name, set]) => `${code(name)}: ${set.map(({ long }) => code(long)).join(', ')}`));
}

/** Names a command's arguments and options. A set stands for its options if the command takes all of them. */
function usageLine({ registeredArguments, options }) {
  const sets = [];
  let own = options;
  for (const [name, set] of OPTION_SETS) {
    if (!set.every((option) => includes(own, option))) continue;
    sets.push(name);
    own = own.filter((option) => !includes(set, option));
  }
  const words = [
    ...registeredArguments.map((argument) => {
      const name = argument.name() + (argument.variadic ? '...' : '');
      return argument.required ? `<${name}>` : `[${name}]`;
    }),
    ...own.map(({ long, mandatory }) => (mandatory ? long : `[${long}]`)),
    ...sets.map((name) => `[${name}]`),
  ];
  return words.length > 0 ? wrap(code(words.join(' '))) : '';
}

/** A command's summary, or the first paragraph of its help without exit codes and JSON fields. */
function purposeOf(command) {
  if (!DESCRIBED_IN_FULL.has(fullName(command)))
    return `${command.summary().replace(/^./, (first) => first.toUpperCase())}.`;
  const [paragraph] = command.description().split(/\n\n| With --json /);
  const sentences = paragraph.split(/(?<=\.) /);
  return sentences.filter((sentence) => !/\bexits\b/i.test(sentence)).join(' ');
}

function describeCommand(command, level = '###') {
  return [
    `${level} ${fullName(command)}`,
    usageLine(command),
    wrap(markCode(purposeOf(command))),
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
  return page(
    'Commands',
    "the commands' help",
    INTRODUCTION,
    describeSharedOptions(),
    describeGroups(anchorlogProgram()),
    describeGroups(witnessProgram(), 'Run a witness'),
  );
}
