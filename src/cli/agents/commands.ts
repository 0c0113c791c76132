import { InvalidArgumentError, Option, type Command } from 'commander';
import { DEFAULTS, MAX_WINDOW, MIN_WINDOW } from '../../recorder/divergence/settings.js';
import type { Party } from '../../recorder/types.js';
import { lazily, withExample } from '../../terminal/program.js';
import { addTokenOptions, flags } from '../options.js';
import { wholeNumber } from '../parsers.js';

// This folder has the commands that record an agent's actions and look at them afterwards. `src/mcp/` and
// `src/recorder/` do their work. Under `mcp`, standard output carries only the protocol.

export function addAgentCommands(program: Command): void {
  program.commandsGroup('Record an agent:');
  addMcpCommand(program);
  addReconcileCommand(program);
  addAnalyzeCommand(program);
}

function addMcpCommand(program: Command): void {
  const command = withExample(
    program.command('mcp'),
    'anchorlog mcp --chain tools --file tools.jsonl -- node server.js',
    'anchorlog mcp --chain tools --config tools.json --coverage',
  )
    .summary("record an MCP server's tool calls before they run")
    .description(
      'Sit between an MCP client and a stdio server, and record every tool call and its result. Unless the config ' +
        "says otherwise, a call runs only with a witnessed receipt. Exits with the server's code, or 2 for an error.",
    )
    .usage('--chain <chain> --file <file> [options] -- <command...>')
    .argument('[command...]', 'the server and its arguments, after "--"')
    .requiredOption('--chain <chain>', "the chain's name")
    .option('--file <file>', 'the chain file, which is made if it is missing')
    .option('--config <file>', "each tool's consequence class, verb, resource and failure policy")
    .addOption(new Option('--profile <profile>', 'default: aat-ref-1').choices(['aat-ref-1', 'nhe-1']))
    .option('--on-behalf-of <type:id>', 'for whom the client acts, such as human:u-1042', parseParty)
    .option('--hosted', 'send the records to a hosted chain, not only their heads')
    .option('--trust-log', 'under "quorum none", accept the word of the log alone')
    .option('--coverage', 'print how each tool is guarded, as JSON, and start nothing');
  addTokenOptions(command).action(lazily(() => import('./mcp.js'), 'runMcp'));
}

function parseParty(text: string): Party {
  const [, type, id] = /^([^:\s]+):\s*(\S.*)$/.exec(text.trim()) ?? [];
  if (!type || !id) throw new InvalidArgumentError('Expected a type and an ID, such as human:u-1042.');
  return { type, id };
}

function addReconcileCommand(program: Command): void {
  const command = withExample(program.command('reconcile'), 'anchorlog reconcile audit.jsonl')
    .summary("bring the log up to a stopped recorder's chain")
    .description(
      "Compare a stopped recorder's chain with the log's, send what is missing, and close what is witnessed. It adds " +
        'records to the file. Exits 0 if all are witnessed, 1 if the file is broken or contradicts the log, 3 if no ' +
        'receipt came, and 2 otherwise.',
    )
    .argument('<file>', 'the chain file, with its .recorder folder beside it')
    .option('--trust-log', 'accept a policy with "quorum none"')
    .option('--content-key-file <file>', "the recorder's content key, as 64 hex digits")
    .addOption(flags.json());
  addTokenOptions(command).action(lazily(() => import('./reconcile.js'), 'reconcile'));
}

function addAnalyzeCommand(program: Command): void {
  withExample(program.command('analyze'), 'anchorlog analyze agent.jsonl --sensitivity transfer=10')
    .summary('list actions that are out of proportion to their reasoning')
    .description(
      'Compare each action of an nhe-1 chain, and the reasoning that led to it, with those before it. Anchors are not ' +
        'checked. Exits 0 if none stands out, 3 if some do or there are too few to tell, and 1 for a broken chain.',
    )
    .argument('<file>', 'the chain')
    .option('--window <n>', 'how many actions to compare with', wholeNumber(MIN_WINDOW, MAX_WINDOW), DEFAULTS.window)
    .option('--threshold <k>', 'how many standard deviations stand out', positiveNumber, DEFAULTS.threshold)
    .option('--sensitivity <class=weight...>', 'the weight of a consequence class, where read has 1', addWeight)
    .addOption(flags.json())
    .action(lazily(() => import('./analyze.js'), 'analyze'));
}

const MAX_NUMBER = 1_000_000;

function positiveNumber(text: string): number {
  const value = /^\d*\.?\d+$/.test(text.trim()) ? Number(text) : NaN;
  if (value > 0 && value <= MAX_NUMBER) return value;
  throw new InvalidArgumentError(`Expected a number above 0 and up to ${MAX_NUMBER}, such as 3.5.`);
}

type Weight = [consequence: string, weight: number];

function addWeight(text: string, earlier: Weight[] = []): Weight[] {
  const [, consequence, weight] = /^(.+)=(.*)$/.exec(text) ?? [];
  if (!consequence) throw new InvalidArgumentError('Expected CLASS=WEIGHT, such as transfer=10, after the file.');
  return [...earlier, [consequence.trim(), positiveNumber(weight!)]];
}
