import { ACCESS_TESTS } from './access-tests.js';
import { cautionsOf, type Caution } from './cautions.js';
import type { CoverageMap } from './coverage.js';
import { describeDeployment, type Deployment } from './deployment.js';
import type { Files } from './folder.js';
import { NEGATIVE_TESTS, setNegativeScene } from './negative-tests.js';
import type { Gap } from './reading.js';
import { describeRelease, type Release } from './release.js';
import { addSchemas, RECORD_FORMATS, type RecordFormat } from './schemas.js';
import { startScratchLog, withScratchFolder } from './scratch.js';
import { NOTICE, VENDOR_ONLY } from './statements.js';
import { setTenantScene } from './tenant-scene.js';
import { TENANT_TESTS } from './tenant-tests.js';
import { runTests, summarise, type Summary, type TestResult } from './trial.js';

export interface Evidence {
  format: 'anchorlog/evidence/v1';
  made_at: string;
  notice: string;
  summary: Summary;
  gaps: Gap[];
  cautions: Caution[];
  release: Release;
  record_formats: readonly RecordFormat[];
  tests: { negative: TestResult[]; cross_tenant: TestResult[] };
  deployment: Deployment | null;
  coverage: CoverageMap[];
  vendor_only: typeof VENDOR_ONLY;
}

export interface Sources {
  logDir?: string;
  logPolicy?: string;
  tenant?: string;
}

function runAllTests(files: Files): Promise<Evidence['tests']> {
  return withScratchFolder(async (folder) => {
    const starting = startScratchLog(folder, files);
    // Set first, so that its brief token runs out during the other tests. They report its failure, if it has one.
    const tenantScene = starting.then((log) => setTenantScene(log, files));
    await Promise.allSettled([tenantScene]);
    try {
      const negativeScene = starting.then((log) => setNegativeScene(log, files));
      const negative = await runTests(NEGATIVE_TESTS, negativeScene);
      return { negative, cross_tenant: await runTests([...TENANT_TESTS, ...ACCESS_TESTS], tenantScene) };
    } finally {
      await (await starting.catch(() => undefined))?.stop();
    }
  });
}

/** Adds to `files` all that the evidence refers to. */
export async function gatherEvidence(sources: Sources, coverage: CoverageMap[], files: Files): Promise<Evidence> {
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
    ...{ gaps, cautions: cautionsOf(deployment, coverage), release, record_formats: RECORD_FORMATS },
    ...{ tests, deployment, coverage, vendor_only: VENDOR_ONLY },
  };
}
