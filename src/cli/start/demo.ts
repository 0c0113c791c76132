import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Report } from '../../../proofs/report/report.js';
import { describeDivergence, headline } from '../../../proofs/report/words.js';
import { verifyChain } from '../../client/verify.js';
import { REBUILT_SAMPLE_FILE, SAMPLE_CHAIN, SAMPLE_FILE } from '../../dev/sample.js';
import { DEV_TENANT, startDevStack, type DevStack } from '../../dev/stack.js';
import { readPolicy } from '../../files/policy-file.js';
import { whenAskedToStop } from '../../service/server.js';
import { print, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { anchorFile } from '../../writer/anchoring.js';
import { ChainFile } from '../../writer/chain-file.js';

export async function runDemo(): Promise<void> {
  // The demo is short, so ignore Ctrl-C and let it finish and remove its folder.
  void whenAskedToStop();
  const folder = await mkdtemp(join(tmpdir(), 'anchorlog-demo-'));
  try {
    const stack = await startDevStack(folder, 0, () => undefined);
    await runSteps(stack).finally(() => stack.stop());
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function runSteps({ log, witness, policyFile, token }: DevStack): Promise<void> {
  print(`Started a log at ${log.url} and a witness at ${witness.url}.`);
  const policy = await readPolicy(policyFile);
  const anchored = await ChainFile.use(SAMPLE_FILE, (file) =>
    anchorFile(file, { url: log.url, token, policy, every: 4 }),
  );
  print(`Anchored the ${anchored.records} records of a sample chain, with ${anchored.added} anchors.`);

  async function verifyAndPrint(title: string, text: string, expected: Report['reason']): Promise<void> {
    const input = [Buffer.from(text)];
    const report = await verifyChain(input, { policy, tenant: DEV_TENANT, chain: SAMPLE_CHAIN });
    const withoutPolicy = await verifyChain(input, {});
    print('', title, `  ${headline(report)}`, `  ${report.detail}`);
    if (report.divergence) print(`  Divergence: ${describeDivergence(report.divergence, report.reason)}.`);
    print(`  Answered: ${report.answered.join(', ')}.`);
    if (report.verdict === 'failed')
      print(`  The file alone ${withoutPolicy.verdict === 'failed' ? 'shows this too' : 'looks sound'}.`);
    if (report.reason === expected) return;
    printStderr(`That should have been ${expected ?? 'verified'}.`);
    process.exitCode = EXIT.failed;
  }

  const sample = await readFile(SAMPLE_FILE, 'utf8');
  await verifyAndPrint('The chain as it was anchored:', sample, null);
  await log.stop('SIGKILL');
  print('', 'Killed the log. From here on, only the witness is left to ask.');
  await verifyAndPrint(
    'One record edited:',
    sample.replace('"decision":"deny"', '"decision":"allow"'),
    'digest-mismatch',
  );
  await verifyAndPrint('The last record cut off:', sample.replace(/[^\n]+\n$/, ''), 'truncated');
  await verifyAndPrint(
    'The same edit, with every hash rebuilt:',
    await readFile(REBUILT_SAMPLE_FILE, 'utf8'),
    'replaced',
  );
}
