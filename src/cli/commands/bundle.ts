import type { Command } from 'commander';
import { gatherBundle } from '../../../proofs/bundle/gather.js';
import { counted } from '../../../proofs/counted.js';
import { formatTime } from '../../../proofs/time.js';
import { Panel } from '../../../proofs/verdict/panel.js';
import { httpSources } from '../../client/sources.js';
import { EXIT, withExample } from '../../service/command.js';
import { replaceFile } from '../../service/files.js';
import { checkWithNode } from '../../service/signing.js';
import { print, remark } from '../../service/terminal.js';
import { requiredPolicy } from '../options.js';
import {
  addAskingOptions,
  askingSettings,
  asOfOption,
  nonceOption,
  requiredTenant,
  type AskingFlags,
} from '../verdict-options.js';

interface BundleFlags extends AskingFlags {
  chain?: string[];
  nonce?: string;
  asOf?: number;
  out: string;
}

export function addBundleCommand(program: Command): void {
  const command = withExample(
    program.command('bundle'),
    'anchorlog bundle --policy policy --tenant acme --out acme.bundle',
  )
    .summary('save what "verify" and "audit" need, for use with no network')
    .description(
      'Gather the signed statuses and rosters, with their histories and proofs, into one file for --bundle. Exits 0 ' +
        'if enough answered for a verdict, 3 if not, and 1 if the answers show a split view.',
    )
    .requiredOption('--out <file>', 'where to save it')
    .option('--chain <chains...>', 'only these chains, which is enough for "verify" (default: all, and the roster)')
    .addOption(nonceOption("the auditor's own 16 to 64 hex digits, which show that the bundle is new"))
    .addOption(asOfOption('also ask what was anchored by then, for an earlier export'));
  addAskingOptions(command, 'whose chains to ask about').action(bundle);
}

async function bundle(options: BundleFlags): Promise<void> {
  const { origin, nonce, asOf, out } = options;
  const policy = await requiredPolicy(options);
  const tenant = requiredTenant(options);
  const findSource = httpSources(policy, askingSettings(options));
  const panel = new Panel({ policy, origin, nonce, asOf, findSource, signatureCheck: checkWithNode });
  const { file, answers, chains, complete, silent, split } = await gatherBundle(panel, tenant, options.chain ?? []);
  for (const [name, cause] of silent) remark(`${name} is silent: ${cause}.`);
  // An earlier bundle of that name may be the only one that can still be had.
  if (answers === 0) {
    remark(`Nobody answered, so ${out} was not written.`);
    process.exitCode = EXIT.unconfirmed;
    return;
  }
  await replaceFile(out, Buffer.from(file));

  const time = asOf === undefined ? '' : ` as of ${formatTime(asOf)},`;
  print(`Saved ${out}: ${counted(chains, 'anchored chain')} of ${tenant},${time} with the nonce ${panel.nonce}.`);
  if (split !== undefined) {
    remark(`The log has two different histories: ${split}. Keep the bundle as evidence.`);
    process.exitCode = EXIT.failed;
  } else if (!complete) {
    remark('Too few answered for this bundle to verify everything.');
    process.exitCode = EXIT.unconfirmed;
  }
}
