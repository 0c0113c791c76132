import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../proofs/errors.js';

const MAX_CAUSE_LENGTH = 500;

/** What is compared. It never holds a token. */
export type Facts = Record<string, unknown>;

/** How a buyer repeats a check, from within the package. */
export interface Recheck {
  command: string;
  /** The file with what it prints. */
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
  /** Why it did not run to its end. */
  cause: string | null;
  checks: Check[];
}

export interface Test<Scene> {
  id: string;
  title: string;
  run(trial: Trial, scene: Scene): Promise<void>;
}

/** The checks of one test. Of what was seen, each keeps the fields that were expected. */
export class Trial {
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

function statusOf(checks: readonly Check[], cause: string | null): TestResult['status'] {
  if (checks.some(({ passed }) => !passed)) return 'failed';
  return cause === null && new Set(checks.map(({ role }) => role)).size === 2 ? 'passed' : 'not-run';
}

/** If the scene could not be set, each test is listed with why. */
export async function runTests<Scene>(tests: readonly Test<Scene>[], scene: Promise<Scene>): Promise<TestResult[]> {
  const results: TestResult[] = [];
  for (const { id, title, run } of tests) {
    const trial = new Trial();
    const cause = await scene
      .then((ready) => run(trial, ready))
      .then(
        () => null,
        (error: unknown) => messageOf(error).slice(0, MAX_CAUSE_LENGTH),
      );
    results.push({ id, title, status: statusOf(trial.checks, cause), cause, checks: trial.checks });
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
