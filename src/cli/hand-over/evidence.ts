import { access } from 'node:fs/promises';
import { join } from 'node:path';
import { isTenant, TENANT_RULE } from '../../../proofs/anchor/names.js';
import { wrongCall } from '../../../proofs/errors.js';
import { readCoverage } from '../../evidence/coverage.js';
import { gatherEvidence, type EvidenceSources } from '../../evidence/evidence.js';
import {
  digestList,
  digestsOf,
  requireEmptyFolder,
  sha256Hex,
  writeFiles,
  type PackageFiles,
} from '../../evidence/folder.js';
import { headline, INDEX_FILE, indexPage, JSON_FILE, SUMS_FILE } from '../../evidence/index-page.js';
import { TESTS_PAGE, testsPage } from '../../evidence/tests-page.js';
import { fileError } from '../../files/files.js';
import { formatJsonFile } from '../../files/json-file.js';
import { readPolicy } from '../../files/policy-file.js';
import { logFilePath, KEY_FILE } from '../../log/folder.js';
import { whenAskedToStop } from '../../service/server.js';
import { print, printJson } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

const RESULT_EXIT = { passed: EXIT.ok, failed: EXIT.failed, incomplete: EXIT.unconfirmed };

export interface EvidenceFlags extends EvidenceSources {
  coverage?: string[];
  json?: boolean;
}

/** Refuses mistyped options at once, so that the package does not report them as gaps in the deployment. */
async function checkSources({ logDir, logPolicy, tenant }: EvidenceSources): Promise<void> {
  if (logDir === undefined) {
    if ((logPolicy ?? tenant) !== undefined) throw wrongCall('--log-policy and --tenant go with --log-dir');
    return;
  }
  if (tenant !== undefined && !isTenant(tenant)) throw wrongCall(TENANT_RULE);
  if (logPolicy !== undefined) await readPolicy(logPolicy);
  await access(logFilePath(logDir, KEY_FILE)).catch((cause: unknown) => {
    throw fileError(`find a log's ${KEY_FILE} in`, logDir, cause);
  });
}

export async function runEvidence(folder: string, options: EvidenceFlags): Promise<void> {
  await checkSources(options);
  const coverage = await readCoverage(options.coverage ?? []);
  await requireEmptyFolder(folder);

  // The run is short, so on Ctrl-C let it finish and remove its scratch folders.
  let isInterrupted = false;
  void whenAskedToStop().then(() => (isInterrupted = true));
  const files: PackageFiles = new Map();
  const evidence = await gatherEvidence(options, coverage, files);
  // The signal may have stopped the scratch log too, and tests that failed for that reason say nothing about the
  // release.
  if (isInterrupted) throw wrongCall('interrupted, so nothing was written');

  files.set(TESTS_PAGE, testsPage(evidence)).set(INDEX_FILE, indexPage(evidence));
  const json = { ...evidence, files: digestsOf(files) };
  const sums = digestList(files.set(JSON_FILE, formatJsonFile(json)));
  await writeFiles(folder, files.set(SUMS_FILE, sums));
  process.exitCode = RESULT_EXIT[evidence.summary.result];
  if (options.json) return printJson(json);

  const { negative, cross_tenant } = evidence.tests;
  print(
    headline(evidence.summary),
    ...[...negative, ...cross_tenant]
      .filter(({ status }) => status !== 'passed')
      .map(({ id, status, cause }) => `  ${status}: ${id}${cause === null ? '' : ` (${cause})`}`),
    ...evidence.gaps.map(({ what, why }) => `${what}. ${why}`),
    ...evidence.cautions.map(({ message }) => `Worth a question: ${message}`),
    `Wrote ${join(folder, INDEX_FILE)}. The SHA-256 of its ${SUMS_FILE} is ${sha256Hex(sums)}.`,
  );
}
