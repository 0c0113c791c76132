import type { FailurePolicy } from '../recorder/types.js';
import type { CoverageMap } from './coverage.js';
import { isOpen, type Custody } from './custody.js';
import type { Deployment } from './deployment.js';
import { literal, table } from './markdown.js';
import type { Retention } from './retention.js';

// The parts of index.md that come from the user's files. Any text from those files must go through `literal`, so that
// it cannot act as Markdown.

const UNITS = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
] as const;

function formatDuration(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds % size === 0) ?? ['second', 1];
  return `${seconds / size} ${unit}${seconds === size ? '' : 's'}`;
}

const literals = (texts: readonly string[]): string => texts.map(literal).join(', ') || 'None';

/** Renders one part of the deployment with `blocks`, or says that it was not given or could not be read. */
function deploymentPartBlocks<Part extends keyof Deployment>(
  deployment: Deployment | null,
  part: Part,
  subject: string,
  blocks: (value: NonNullable<Deployment[Part]>) => string[],
): string[] {
  if (!deployment) return [`**${subject}: not given.**`];
  const value = deployment[part];
  return value ? blocks(value) : [`**${subject}: could not be read.**`];
}

export function configurationBlocks(deployment: Deployment | null): string[] {
  if (!deployment) return ["**Not given.** No log's folder was named, so this package describes no deployment."];
  return [
    "This is what the log's folder held. A running log goes on with the files that it read when it started.",
    ...deploymentPartBlocks(deployment, 'key', 'The origin', ({ origin, vkey, earlier_vkeys }) => [
      table(['Origin', 'Key', 'Earlier keys'], [[literal(origin), literal(vkey), literals(earlier_vkeys)]]),
    ]),
    ...deploymentPartBlocks(deployment, 'engine', 'The engine', (engine) => [
      `The store's engine is ${literal(engine)}.`,
    ]),
    ...deploymentPartBlocks(deployment, 'settings', 'The settings', (settings) => [
      table(
        ['Setting', 'Value'],
        Object.entries(settings).map(([name, value]) => [literal(name), literal(JSON.stringify(value))]),
      ),
    ]),
  ];
}

export function policyBlocks(deployment: Deployment | null): string[] {
  return deploymentPartBlocks(
    deployment,
    'policy',
    "This log's witnesses and quorum",
    ({ witnesses, groups, quorum }) => {
      const witnessRows = witnesses.map(({ name, vkey, server }) => [name, vkey, server ?? 'no URL'].map(literal));
      const groupRows = groups.map(({ name, threshold, members }) => [
        literal(name),
        `${threshold}`,
        literals(members),
      ]);
      return [
        `This log's quorum is ${literal(quorum)}.`,
        witnesses.length > 0 ? table(['Witness', 'Key', 'Server'], witnessRows) : 'Its policy lists no witness.',
        ...(groups.length > 0 ? [table(['Group', 'Needs', 'Of'], groupRows)] : []),
      ];
    },
  );
}

function custodyRow({ holds, file, problem, in_log_folder, mode, owner_only }: Custody): string[] {
  if (problem !== null) return [holds, literal(file), `**Not seen**: ${literal(problem)}`, 'Unknown'];
  const others = isOpen({ mode }) ? '**open to others**' : 'its group may read it';
  const access = mode === null ? 'Unknown' : `${mode}, ${owner_only ? 'owner only' : others}`;
  return [holds, literal(file), in_log_folder ? "In the log's folder" : 'Elsewhere', access];
}

export function custodyBlocks(deployment: Deployment | null): string[] {
  return deploymentPartBlocks(deployment, 'custody', "This log's key files", (custody) => [
    table(['Secret', 'File', 'Where', 'Mode'], custody.map(custodyRow)),
  ]);
}

function rulesBlocks(rules: Retention['rules'][number], tenant: string | null): string[] {
  const kept = (seconds: number | null): string => (seconds === null ? 'For good' : formatDuration(seconds));
  const count = rules.tenants === 1 ? 'one tenant' : `${rules.tenants} tenants`;
  const rows = [
    ['Whole records', kept(rules.record_retention_seconds)],
    ['Of `nhe-1` entries', kept(rules.content_retention_seconds)],
    ...rules.protected_fields.map((field) => [literal(field.path), kept(field.retention_seconds)]),
    ...rules.former_fields.map((field) => [
      `${literal(field.path)}, no longer protected`,
      kept(field.retention_seconds),
    ]),
  ];
  return [`In force for ${tenant === null ? count : literal(tenant)}:`, table(['Content', 'Kept'], rows)];
}

export function retentionBlocks(deployment: Deployment | null): string[] {
  return deploymentPartBlocks(deployment, 'retention', 'The rules in force', ({ tenant, rules, vocabulary }) => [
    ...(rules.length === 0 ? ['No tenant of this log has hosted records or settings.'] : []),
    ...rules.flatMap((one) => rulesBlocks(one, tenant)),
    ...(vocabulary ? [`Its vocabulary of events has version ${literal(vocabulary.version)}, and is in the JSON.`] : []),
  ]);
}

function policyText(policy: FailurePolicy): string {
  if (policy.mode === 'fail-closed') return 'Fail closed';
  if (policy.mode === 'queue') return `Queue, for ${formatDuration(policy.leaseMs / 1000)}`;
  return `Degraded: ${literal(policy.owner)} has ${formatDuration(policy.deadlineMs / 1000)}`;
}

export function coverageBlocks(maps: readonly CoverageMap[]): string[] {
  if (maps.length === 0)
    return ['**Not given.** This package does not say which tools are recorded, or under which policy.'];
  const cells = ({ consequence, onFailure, retries }: NonNullable<CoverageMap['default']>): string[] => [
    literal(consequence),
    policyText(onFailure),
    `${retries}`,
  ];
  return [
    'These maps are as the vendor gave them. They list guarded tools, and cannot show that the agent has no others.',
    ...maps.flatMap(({ chain, profile, tools, default: others, observed }) => {
      const rows = tools.map((tool) => [literal(tool.name), literal(tool.verb), ...cells(tool)]);
      if (others) rows.push(['Any other through the proxy', 'Its name', ...cells(others)]);
      return [
        `The chain ${literal(chain)}, of the profile ${literal(profile)}:`,
        rows.length > 0
          ? table(['Tool', 'Verb', 'Consequence', 'With no receipt', 'Retries'], rows)
          : '**No tool is guarded.**',
        ...(observed
          ? ['A call that OpenTelemetry reports is only observed, and **not guarded**, whatever its tool.']
          : []),
      ];
    }),
  ];
}
