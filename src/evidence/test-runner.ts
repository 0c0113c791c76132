import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../proofs/errors.js';

const MAX_CAUSE_LENGTH = 500;

/** Named values that a check compares. They go into the package, so they must never hold a token. */
export type Facts = Record<string, unknown>;

/** How a buyer repeats a check, from within the package. */
export interface Recheck {
  command: string;
  /** The path of the saved report, which the command prints again. */
  report: string;
}

export interface Check extends Partial<Recheck> {
  /** A control shows that the untouched or allowed case passes, so that a refusal means something. */
  role: 'control' | 'attack';
  what: string;
  expected: Facts;
  observed: Facts;
  passed: boolean;
}

export interface TestResult {
  id: string;
  title: string;
  status: 'passed' | 'failed' | 'not-run';
  /** Why the test did not run to its end, or null. */
  cause: string | null;
  checks: Check[];
}

export interface Test<Fixture> {
  id: string;
  title: string;
  run(checklist: Checklist, fixture: Fixture): Promise<void>;
}

/**
 * Collects the checks of one test. Of the facts that were seen, a check keeps and compares only the expected fields.
 */
export class Checklist {
  readonly checks: Check[] = [];

  check(role: Check['role'], what: string, expected: Facts, seen: Facts, recheck?: Recheck): void {
    const observed = Object.fromEntries(Object.keys(expected).map((key) => [key, seen[key] ?? null]));
    this.checks.push({ role, what, expected, observed, passed: isDeepStrictEqual(observed, expected), ...recheck });
  }

  control(what: string, expected: Facts, seen: Facts): void {
    this.check('control', what, expected, seen);
  }

  attack(what: string, expected: Facts, seen: Facts): void {
    this.check('attack', what, expected, seen);
  }
}

/** A test passes only if it ran to its end, had both a control and an attack, and no check failed. */
function decideStatus(checks: readonly Check[], cause: string | null): TestResult['status'] {
  if (checks.some(({ passed }) => !passed)) return 'failed';
  return cause === null && new Set(checks.map(({ role }) => role)).size === 2 ? 'passed' : 'not-run';
}

/** Runs the tests in order. If the fixture could not be set up, each test is listed as not run, with that error. */
export async function runTests<Fixture>(
  tests: readonly Test<Fixture>[],
  fixture: Promise<Fixture>,
): Promise<TestResult[]> {
  const results: TestResult[] = [];
  for (const { id, title, run } of tests) {
    const checklist = new Checklist();
    const cause = await fixture
      .then((ready) => run(checklist, ready))
      .then(
        () => null,
        (error: unknown) => messageOf(error).slice(0, MAX_CAUSE_LENGTH),
      );
    results.push({ id, title, status: decideStatus(checklist.checks, cause), cause, checks: checklist.checks });
  }
  return results;
}

export interface Summary {
  result: 'passed' | 'failed' | 'incomplete';
  passed: number;
  failed: number;
  not_run: number;
}

export function summarise(results: readonly TestResult[]): Summary {
  const count = (wanted: TestResult['status']): number => results.filter(({ status }) => status === wanted).length;
  const [passed, failed, not_run] = [count('passed'), count('failed'), count('not-run')];
  return { result: failed > 0 ? 'failed' : not_run > 0 ? 'incomplete' : 'passed', passed, failed, not_run };
}
