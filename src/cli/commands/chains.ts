import type { Command } from 'commander';
import { counted } from '../../../proofs/counted.js';
import { chainsAt, type ListedChain } from '../../client/chain-names.js';
import { Connection } from '../../client/connection.js';
import { withExample } from '../../service/command.js';
import { printAll, printJson, remark } from '../../service/terminal.js';
import { addHostedOptions } from '../hosted-options.js';
import { connectionOptions, flags, optionalPolicy, type ClientFlags } from '../options.js';

export function addChainsCommand(program: Command): void {
  const command = withExample(program.command('chains'), 'anchorlog chains > expected.txt')
    .summary("list the names of a tenant's chains")
    .description(
      "Print the name of each chain of the token's tenant, hosted or anchored from outside, one on a line. " +
        '"audit --expect" takes that as it is.',
    )
    .addOption(flags.json());
  addHostedOptions(command).action(showChains);
}

async function showChains(options: ClientFlags & { json?: boolean }): Promise<void> {
  const connection = new Connection(await connectionOptions(options, await optionalPolicy(options)));
  // Nothing is printed until all pages are in, so that a failure cannot leave a list that looks complete.
  const chains: ListedChain[] = [];
  for await (const chain of chainsAt(connection)) chains.push(chain);
  if (options.json) return printJson({ tenant: await connection.tenant(), chains });

  const names = chains.flatMap(({ name }) => name ?? []);
  // Only a terminal gets unprintable characters escaped: an escaped name would no longer hash to its tag.
  if (process.stdout.isTTY) printAll(names);
  else process.stdout.write(names.map((name) => `${name}\n`).join(''));

  const unnamed = chains.length - names.length;
  if (unnamed === 0) return;
  remark(
    `${counted(unnamed, 'chain has', 'chains have')} no name yet. A chain gets its name at its next anchor. ` +
      '--json lists the tags.',
  );
}
