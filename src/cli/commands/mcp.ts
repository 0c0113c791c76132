import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Party } from '../../recorder/types.js';
import { withExample } from '../../service/command.js';
import { addHostedOptions } from '../hosted-options.js';
import type { McpFlags } from '../mcp/run.js';

export function addMcpCommand(program: Command): void {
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
  addHostedOptions(command).action(async (server: string[], options: McpFlags) => {
    await (await import('../mcp/run.js')).runMcp(server, options);
  });
}

function parseParty(text: string): Party {
  const [, type, id] = /^([^:\s]+):\s*(\S.*)$/.exec(text.trim()) ?? [];
  if (!type || !id) throw new InvalidArgumentError('Expected a type and an ID, such as human:u-1042.');
  return { type, id };
}
