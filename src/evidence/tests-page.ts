import type { Evidence } from './evidence.js';
import { linkTo, literal, page, shell, table } from './markdown.js';
import type { Check, Facts, TestResult } from './test-runner.js';

export const TESTS_PAGE = 'tests.md';

const STATUS_WORDS = { passed: 'passed', failed: '**FAILED**', 'not-run': '**NOT RUN**' };

function factsText(facts: Facts): string {
  return literal(
    Object.entries(facts)
      .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
      .join(', '),
  );
}

/**
 * Sums up a test in one cell: the first check that failed, or why it stopped, or else the result of one attack. An
 * attack that a buyer can repeat is preferred, then one that was refused, then the last.
 */
function summaryCell({ checks, cause }: TestResult): string {
  const failed = checks.find(({ passed }) => !passed);
  if (failed)
    return `${literal(failed.what)}: expected ${factsText(failed.expected)}, saw ${factsText(failed.observed)}`;
  if (cause !== null) return `It stopped: ${literal(cause)}`;
  const attacks = checks.filter(({ role }) => role === 'attack');
  const shown =
    attacks.find(({ command }) => command) ??
    attacks.find(({ observed }) => Number(observed.status) >= 400) ??
    attacks.at(-1);
  return shown ? `${literal(shown.what)}: ${factsText(shown.observed)}` : '';
}

export function resultsTable(results: readonly TestResult[]): string {
  const rowOf = (test: TestResult): string[] => [
    `[${test.title}](${TESTS_PAGE}#${test.id})`,
    STATUS_WORDS[test.status],
    summaryCell(test),
  ];
  return table(['Test', 'Result', 'What was seen'], results.map(rowOf));
}

function checkRow({ role, what, expected, observed, passed, report }: Check): string[] {
  const result = STATUS_WORDS[passed ? 'passed' : 'failed'];
  return [role, literal(what), factsText(expected), factsText(observed), result, report ? linkTo(report) : ''];
}

function section({ id, title, status, cause, checks }: TestResult): string[] {
  const commands = checks.flatMap(({ command }) => command ?? []);
  return [
    `### ${id}`,
    `${title}: ${STATUS_WORDS[status]}.`,
    ...(cause === null ? [] : [`It stopped: ${literal(cause)}`]),
    ...(checks.length > 0
      ? [table(['Role', 'Check', 'Expected', 'Seen', 'Result', 'Report'], checks.map(checkRow))]
      : []),
    ...(commands.length > 0 ? [shell(commands)] : []),
  ];
}

export function testsPage({ tests }: Evidence): string {
  return page([
    '# Every check',
    'A control is the untouched or the allowed case. A test passes only if its controls and its attacks all went as expected.',
    'Run the commands in this folder, with no `ANCHORLOG_` variable set. They use no network, and each prints the report in its row, with a new `checked_at`.',
    '## Negative tests',
    ...tests.negative.flatMap(section),
    '## Cross-tenant and access tests',
    'The owner and the other tenant each have a token with every scope. `data` says whether the answer held what the owner has.',
    ...tests.cross_tenant.flatMap(section),
  ]);
}
