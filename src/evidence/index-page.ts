import { EXPORT_PATH } from './access-tests.js';
import {
  configurationBlocks,
  coverageBlocks,
  custodyBlocks,
  policyBlocks,
  retentionBlocks,
} from './deployment-text.js';
import type { Evidence } from './evidence.js';
import { linkTo, list, literal, page, shell, table } from './markdown.js';
import { CODE_LIST_PATH, type Release } from './release.js';
import { EXAMPLE, type RecordFormat } from './schemas.js';
import { CHECKPOINTS, EXPORT_COMMANDS, FAILURE_POLICIES, KEYS, RETENTION } from './statements.js';
import type { Summary } from './test-runner.js';
import { resultsTable, TESTS_PAGE } from './tests-page.js';

export const [INDEX_FILE, JSON_FILE, SUMS_FILE] = ['index.md', 'evidence.json', 'SHA256SUMS'];

export function headline({ result, passed, failed, not_run }: Summary): string {
  if (result === 'passed') return `All ${passed} tests passed.`;
  return `${result.toUpperCase()}: of ${passed + failed + not_run} tests, ${failed} failed and ${not_run} could not run.`;
}

function releaseBlocks({ version, code_sha256, node, openssl, platform, dependencies }: Release): string[] {
  const direct = dependencies.filter((one) => one.direct).map((one) => literal(`${one.name} ${one.version}`));
  return [
    table(
      ['Part', 'Version'],
      [
        ['anchorlog', literal(version)],
        ['Its installed code', `${literal(code_sha256)}, the SHA-256 of ${linkTo(CODE_LIST_PATH)}`],
        ['Node', `${literal(node)} on ${literal(platform)}, with OpenSSL ${literal(openssl)}`],
        ['Dependencies', direct.join(', ')],
      ],
    ),
    `The JSON also has the ${dependencies.length - direct.length} packages that those depend on. The digest covers none of their code.`,
  ];
}

function formatBlocks(formats: readonly RecordFormat[]): string[] {
  const rowOf = ({ profile, schema, canonicalization, hash }: RecordFormat): string[] => [
    literal(profile),
    schema ? linkTo(schema) : 'Any line',
    canonicalization,
    literal(hash),
  ];
  return [
    "A profile's name is the version of its schema and of its canonical form. The schemas say what the verifier enforces on one record, and no more.",
    table(['Profile', 'Schema', 'Canonical form', 'Hash'], formats.map(rowOf)),
    list([
      `${linkTo(EXAMPLE.hashed)} is what is hashed for ${linkTo(EXAMPLE.record)}. Its SHA-512 is that record's \`hash\`.`,
      "A hosted `aat-ref-1` chain asks for more: a typed actor, a verb, a known state, and an event type of the tenant's vocabulary.",
      'The canonical form of `nhe-1` is our own reading of an Internet-Draft, and may not be that of other programs.',
    ]),
  ];
}

function exportBlocks({ tests }: Evidence): string[] {
  const hasSample = tests.cross_tenant.some(({ checks }) =>
    checks.some(({ report }) => report?.startsWith(EXPORT_PATH)),
  );
  return [
    shell(EXPORT_COMMANDS),
    "An export has each hosted chain as JSON Lines, without content, and a bundle of the witnesses' signed answers. For chains that are only anchored, the vendor adds their files, and `anchorlog bundle` makes the bundle. The audit fails if a chain is missing.",
    hasSample ? `${linkTo(EXPORT_PATH)} is an export from the scratch log.` : '**No sample export could be made.**',
  ];
}

export function indexPage(evidence: Evidence): string {
  const { release, summary, gaps, cautions, tests, deployment } = evidence;
  return page([
    `# Evidence for anchorlog ${literal(release.version)}`,
    `**${headline(summary)}** Made at ${evidence.made_at}.`,
    evidence.notice,
    '## What is missing',
    gaps.length > 0
      ? list(gaps.map(({ what, why }) => `${what}. ${why}`))
      : 'Every input was given, and could be read.',
    'See also [what only the vendor can supply](#what-only-the-vendor-can-supply).',
    ...(cautions.length > 0 ? ['## Worth a question', list(cautions.map(({ message }) => message))] : []),
    '## Negative tests',
    `They ran as this package was made, on made-up \`aat-ref-1\` records, with a scratch log and witness on Level under default settings. Each has a control, in which the untouched case must pass. ${linkTo(TESTS_PAGE)} has every check.`,
    resultsTable(tests.negative),
    '## Cross-tenant and access tests',
    'They ran over HTTP against the same scratch log. Each has a control, in which the rightful caller must succeed.',
    resultsTable(tests.cross_tenant),
    '## Checking this package',
    list([
      `\`sha256sum -c ${SUMS_FILE}\`, in this folder, shows that the files are those listed. ${linkTo(JSON_FILE)} has the results and the configuration as data.`,
      `\`sha256sum -c\` with ${linkTo(CODE_LIST_PATH)}, in the folder of your own copy of anchorlog, shows that it has the same code.`,
      `The commands in ${linkTo(TESTS_PAGE)} check the attacked files again, with no network.`,
      '`anchorlog evidence DIR`, from your own copy, runs every test anew. That is the only way to repeat the cross-tenant tests.',
    ]),
    '## Release',
    ...releaseBlocks(release),
    '## Configuration',
    ...configurationBlocks(deployment),
    '## Record schemas and canonical forms',
    ...formatBlocks(evidence.record_formats),
    '## Coverage and failure behaviour',
    'The recorder writes each guarded call to its chain, and waits for a witnessed receipt before the tool runs. No call runs if it cannot be written to disk.',
    table(['Policy', 'A call with no receipt'], FAILURE_POLICIES),
    ...coverageBlocks(evidence.coverage),
    ...['## Checkpoint design', list(CHECKPOINTS), ...policyBlocks(deployment)],
    ...['## Key custody', list(KEYS), ...custodyBlocks(deployment)],
    ...['## Retention rules', list(RETENTION), ...retentionBlocks(deployment)],
    ...['## Export procedure', ...exportBlocks(evidence)],
    '## What only the vendor can supply',
    table(
      ['Topic', 'Ask for'],
      evidence.vendor_only.map(({ topic, ask }) => [topic, ask]),
    ),
  ]);
}
