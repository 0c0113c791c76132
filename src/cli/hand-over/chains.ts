import { counted } from '../../../proofs/counted.js';
import { listChainsOver, type ListedChain } from '../../client/chain-names.js';
import { Connection } from '../../client/connection.js';
import { printAll, printJson, printStderr } from '../../terminal/output.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

export async function showChains(options: ClientFlags & { json?: boolean }): Promise<void> {
  const connection = new Connection(await connectionOptions(options, await optionalPolicy(options)));
  // Nothing is printed until all pages are in, so that a failure cannot leave a list that looks complete.
  const chains: ListedChain[] = [];
  for await (const chain of listChainsOver(connection)) chains.push(chain);
  if (options.json) return printJson({ tenant: await connection.tenant(), chains });

  const names = chains.flatMap(({ name }) => name ?? []);
  // Only a terminal gets unprintable characters escaped: an escaped name would no longer hash to its tag.
  if (process.stdout.isTTY) printAll(names);
  else process.stdout.write(names.map((name) => `${name}\n`).join(''));

  const unnamed = chains.length - names.length;
  if (unnamed === 0) return;
  printStderr(
    `${counted(unnamed, 'chain has', 'chains have')} no name yet. A chain gets its name at its next anchor. ` +
      '--json lists the tags.',
  );
}
