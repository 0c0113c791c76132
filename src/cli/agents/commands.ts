// This folder has the commands that record an agent's actions and examine them afterwards. Start with this file,
// which declares them. `src/mcp/` and `src/recorder/` do the work. While `mcp` runs a server, nothing but the protocol
// may go to standard output, because the MCP client reads it.

import { InvalidArgumentError, Option, type Command } from 'commander';
import { wrongCall } from '../../../proofs/errors.js';
import { DEFAULTS, MAX_WINDOW, MIN_WINDOW } from '../../recorder/divergence/settings.js';
import type { Party } from '../../recorder/types.js';
import { lazily, withExample } from '../../terminal/program.js';
import { addTokenOptions, commonOptions, helpText } from '../options.js';
import { parseDuration, wholeNumber } from '../parsers.js';

/** The largest threshold or weight that `analyze` takes. */
const MAX_NUMBER = 1_000_000;
const MAX_RETENTION_DAYS = 36_500;
const GATEWAY_ADDRESS = '127.0.0.1:8472';
const MCP_ADDRESS = '127.0.0.1:8473';

type Weight = [consequence: string, weight: number];

export function addAgentCommands(program: Command): void {
  program.commandsGroup('Record an agent:');
  addGatewayCommand(program);
  addHookCommand(program);
  addMcpCommand(program);
  addReconcileCommand(program);
  addAnalyzeCommand(program);
}

/** Adds the options of the commands that share a chain's recorder. */
function addRecorderOptions(command: Command): Command {
  command
    .requiredOption('--chain <chain>', "the chain's name")
    .option('--file <file>', 'the chain file, which is made if it is missing')
    .option('--roll-bytes <n>', 'roll the chain file once it has this size', wholeNumber(1))
    .option('--roll-daily', 'roll it at the first record of each day, in UTC')
    .option('--config <file>', "each tool's consequence class, verb, resource and failure policy")
    .addOption(new Option('--profile <profile>', 'default: aat-ref-1').choices(['aat-ref-1', 'nhe-1']))
    .option('--on-behalf-of <type:id>', 'for whom the agent acts, such as human:u-1042', parseParty)
    .option('--keep-content <duration>', 'keep arguments and results, encrypted, for such as 30d', parseRetention)
    .addOption(contentKeyOption())
    .option('--hosted', 'send the records to a hosted chain, not only their heads')
    .addOption(commonOptions.trustLog());
  return addTokenOptions(command);
}

function contentKeyOption(): Option {
  return new Option('--content-key-file <file>', "the recorder's content key, as 64 hex digits");
}

function coverageOption(): Option {
  return new Option('--coverage', 'print how each tool is guarded, as JSON, and start nothing');
}

function listenOption(help: string, address: string): Option {
  return new Option('--listen <host:port>', help).argParser(parseLoopback).default(parseLoopback(address), address);
}

function addGatewayCommand(program: Command): void {
  const description = helpText(`
    Serve a chain's recorder over HTTP on loopback, until a signal. It prints the settings for its callers, whose token
    is ANCHORLOG_GATEWAY_TOKEN or else one that it makes. /openapi.json describes the routes.`);
  const command = withExample(program.command('gateway'), 'anchorlog gateway --chain agent --file agent.jsonl')
    .summary('record the calls of Python and other programs')
    .description(description)
    .addOption(listenOption('a loopback address', GATEWAY_ADDRESS))
    .addOption(coverageOption());
  addRecorderOptions(command).action(lazily(() => import('./gateway.js'), 'runGateway'));
}

function addHookCommand(program: Command): void {
  const description = helpText(`
    Record the hook event of Claude Code, Gemini CLI or Codex that is on standard input. Before a tool runs, it exits 0
    once the call may run, and otherwise 2, which blocks the tool. After a tool, a failure exits 1.`);
  const example = 'anchorlog hook --chain coding --file coding.jsonl --token-file token --settings claude';
  const command = withExample(program.command('hook'), example)
    .summary("record a coding agent's tool calls before they run")
    .description(description)
    .addOption(
      new Option('--settings <host>', 'print the settings to paste into a host').choices(['claude', 'gemini', 'codex']),
    )
    .option('--timeout <seconds>', "when to give up; keep it under the host's time-out", wholeNumber(1, 3600), 30);
  addRecorderOptions(command).action(lazily(() => import('./hook.js'), 'runHook'));
}

function addMcpCommand(program: Command): void {
  const description = helpText(`
    Sit between an MCP client and a server, and record every tool call and its result. It needs a policy and a
    token. Unless the config says otherwise, a call runs only with a witnessed receipt. Exits with the server's code,
    or 128 plus the number of a signal that killed it. If the proxy had to stop the server at the end of the session,
    it exits 0.`);
  const command = withExample(
    program.command('mcp'),
    'anchorlog mcp --chain tools --file tools.jsonl -- node server.js',
    'anchorlog mcp --chain tools --file tools.jsonl --url https://mcp.example.com/mcp',
    'anchorlog mcp --chain tools --config tools.json --coverage',
  )
    .summary("record an MCP server's tool calls before they run")
    .description(description)
    .usage('--chain <chain> --file <file> [options] (-- <command...> | --url <url>)')
    .argument('[command...]', 'the server and its arguments, after "--"')
    .option('--url <url>', 'a Streamable HTTP server, in place of a command')
    .addOption(listenOption('the loopback address for the clients of --url', MCP_ADDRESS))
    .addOption(coverageOption());
  addRecorderOptions(command).action(lazily(() => import('./mcp.js'), 'runMcp'));
}

function addReconcileCommand(program: Command): void {
  const description = helpText(`
    Send the log what it lacks of a stopped recorder's chain, close the obligations that are witnessed, and list the
    open ones and the queued calls. It runs no tool, but it mends a torn line and adds records to the file. Exits 0 if
    all are witnessed, 1 if the file is broken or contradicts the log, and 3 if no receipt came.`);
  const command = withExample(program.command('reconcile'), 'anchorlog reconcile audit.jsonl')
    .summary("send the log what it lacks of a stopped recorder's chain")
    .description(description)
    .argument('<file>', 'the chain file, with its .recorder folder beside it')
    .addOption(commonOptions.trustLog())
    .addOption(contentKeyOption())
    .addOption(commonOptions.json());
  addTokenOptions(command).action(lazily(() => import('./reconcile.js'), 'reconcile'));
}

/** Adds to `content` its form for a recorder's file. Without a file, `fromLog` fetches a hosted record's content. */
export function withKeptContent(command: Command, fromLog: (options: never) => Promise<unknown>): Command {
  const fromFile = lazily(() => import('./content.js'), 'content');
  const onlyWithFile = (option: Option): Option => option.conflicts(['chain', 'field', 'out']);
  return command
    .argument('[file]', "a recorder's chain file, in place of --chain")
    .addOption(onlyWithFile(contentKeyOption()))
    .addOption(onlyWithFile(new Option('--delete-expired', "delete the file's expired content").conflicts('record')))
    .addOption(onlyWithFile(commonOptions.json()))
    .action(async (file: string | undefined, options: Record<string, unknown>) => {
      const { chain, record, field, out } = options;
      if (file !== undefined && (chain ?? field ?? out) === undefined) await fromFile(file, options);
      else if (file === undefined && chain !== undefined && record !== undefined) await fromLog(options as never);
      else throw wrongCall('give --record with either a file or --chain; --field and --out need --chain');
    });
}

function addAnalyzeCommand(program: Command): void {
  const description = helpText(`
    Compare each action of an nhe-1 chain, and the reasoning that led to it, with those before it. Anchors are not
    checked. Exits 0 if none stands out, 3 if some do or there are too few to tell, and 1 for a broken chain, for which
    --json prints {reason, detail, line}.`);
  withExample(program.command('analyze'), 'anchorlog analyze agent.jsonl --sensitivity transfer=10')
    .summary('list actions that are out of proportion to their reasoning')
    .description(description)
    .argument('<file>', 'the chain file, whose rolled files are read too')
    .option('--window <n>', 'how many actions to compare with', wholeNumber(MIN_WINDOW, MAX_WINDOW), DEFAULTS.window)
    .option('--threshold <k>', 'how many standard deviations stand out', parsePositiveNumber, DEFAULTS.threshold)
    .option('--sensitivity <class=weight...>', 'the weight of a consequence class, where read has 1', collectWeights)
    .addOption(commonOptions.json())
    .action(lazily(() => import('./analyze.js'), 'analyze'));
}

function parseParty(text: string): Party {
  const [, type, id] = /^([^:\s]+):\s*(\S.*)$/.exec(text.trim()) ?? [];
  if (!type || !id) throw new InvalidArgumentError('Expected a type and an ID, such as human:u-1042.');
  return { type, id };
}

function parseLoopback(text: string): { host: string; port: number } {
  const [, name, v6, port] = /^(?:(localhost|127(?:\.\d{1,3}){3})|\[(::1)\]):(\d{1,5})$/.exec(text.trim()) ?? [];
  if (port && Number(port) <= 65_535) return { host: (name ?? v6)!, port: Number(port) };
  throw new InvalidArgumentError(`Expected a loopback address, such as ${GATEWAY_ADDRESS}: there is no TLS.`);
}

function parseRetention(text: string): number {
  // A bare 30 would be seconds, where days are more likely meant.
  const seconds = /\d$/.test(text.trim()) ? 0 : parseDuration(text);
  if (seconds >= 1 && seconds <= MAX_RETENTION_DAYS * 86_400) return seconds;
  throw new InvalidArgumentError(`Expected a number with a unit, from 1s to ${MAX_RETENTION_DAYS}d, such as 30d.`);
}

function parsePositiveNumber(text: string): number {
  const value = /^\d*\.?\d+$/.test(text.trim()) ? Number(text) : NaN;
  if (value > 0 && value <= MAX_NUMBER) return value;
  throw new InvalidArgumentError(`Expected a number above 0 and up to ${MAX_NUMBER}, such as 3.5.`);
}

function collectWeights(text: string, earlier: Weight[] = []): Weight[] {
  const [, consequence, weight] = /^(.+)=(.*)$/.exec(text) ?? [];
  if (!consequence) throw new InvalidArgumentError('Expected CLASS=WEIGHT, such as transfer=10, after the file.');
  return [...earlier, [consequence.trim(), parsePositiveNumber(weight!)]];
}
