// This folder builds the package that `anchorlog evidence` writes for a buyer: the results of tampering and access
// tests, and a description of the release and of a real log. Start at `gatherEvidence`. The tests run on a scratch log,
// and the real log is only read. The package must never hold a secret or a real record, and a test that did not run
// must never count as passed.

import { ACCESS_TESTS } from './access-tests.js';
import { findCautions, type Caution } from './cautions.js';
import type { CoverageMap } from './coverage.js';
import { describeDeployment, type Deployment } from './deployment.js';
import type { PackageFiles } from './folder.js';
import type { Gap } from './gaps.js';
import { createNegativeFixture, NEGATIVE_TESTS } from './negative-tests.js';
import { describeRelease, type Release } from './release.js';
import { addSchemas, RECORD_FORMATS, type RecordFormat } from './schemas.js';
import { startScratchLog, withScratchFolder } from './scratch.js';
import { NOTICE, VENDOR_ONLY } from './statements.js';
import { createTenantFixture } from './tenant-fixture.js';
import { TENANT_TESTS } from './tenant-tests.js';
import { runTests, summarise, type Summary, type TestResult } from './test-runner.js';

/** The content of evidence.json, apart from `files`, which gives the SHA-256 of each other file by its path. */
export interface Evidence {
  format: 'anchorlog/evidence/v1';
  /** In RFC 3339. */
  made_at: string;
  /** What the package does not claim. */
  notice: string;
  summary: Summary;
  gaps: Gap[];
  cautions: Caution[];
  release: Release;
  record_formats: readonly RecordFormat[];
  tests: { negative: TestResult[]; cross_tenant: TestResult[] };
  /** Null if no log was given. */
  deployment: Deployment | null;
  coverage: CoverageMap[];
  /** What a buyer must ask the vendor, since no software can show it. */
  vendor_only: typeof VENDOR_ONLY;
}

export interface EvidenceSources {
  logDir?: string;
  logPolicy?: string;
  tenant?: string;
}

function runAllTests(files: PackageFiles): Promise<Evidence['tests']> {
  return withScratchFolder(async (folder) => {
    const starting = startScratchLog(folder, files);
    // Set up the tenant fixture first, so that its short-lived token expires while the other tests run. If the setup
    // fails, the tests that need it report that.
    const tenantFixture = starting.then((log) => createTenantFixture(log, files));
    await Promise.allSettled([tenantFixture]);
    try {
      const negativeFixture = starting.then((log) => createNegativeFixture(log, files));
      const negative = await runTests(NEGATIVE_TESTS, negativeFixture);
      return { negative, cross_tenant: await runTests([...TENANT_TESTS, ...ACCESS_TESTS], tenantFixture) };
    } finally {
      await (await starting.catch(() => undefined))?.stop();
    }
  });
}

/**
 * Describes the deployment and the release, and runs the tests. Every file that the result refers to is added to
 * `files`.
 */
export async function gatherEvidence(
  sources: EvidenceSources,
  coverage: CoverageMap[],
  files: PackageFiles,
): Promise<Evidence> {
  const gaps: Gap[] = [];
  const { logDir } = sources;
  const deployment = logDir === undefined ? null : await describeDeployment(logDir, sources, gaps);
  if (!deployment) {
    const what = "The log's origin, policy, key custody, engine, settings and retention rules";
    gaps.push({ what, why: "Not given: no log's folder was named." });
  }
  if (coverage.length === 0) {
    gaps.push({ what: 'The coverage map and the failure policies', why: 'Not given: no coverage file was named.' });
  }
  addSchemas(files);
  const release = await describeRelease(files);
  const tests = await runAllTests(files);
  return {
    format: 'anchorlog/evidence/v1',
    made_at: new Date().toISOString(),
    notice: NOTICE,
    summary: summarise([...tests.negative, ...tests.cross_tenant]),
    gaps,
    cautions: findCautions(deployment, coverage),
    release,
    record_formats: RECORD_FORMATS,
    tests,
    deployment,
    coverage,
    vendor_only: VENDOR_ONLY,
  };
}
