import { ROSTER, type Roster } from '../anchor/roster.js';
import type { Statement, StatementKind } from '../anchor/statement.js';
import { STATUS, type Status } from '../anchor/status.js';
import { TIMELINE, type TimelinePage } from '../anchor/timeline.js';
import { toBase64, toHex } from '../encoding.js';
import { formatCheckpoint } from '../tlog/checkpoint.js';

export function formatStatus(status: Status): string {
  const { tag, first, last, asOf: asof = 'now' } = status;
  const latest = status.latest ? toBase64(status.latest) : 'none';
  return formatStatement(STATUS, status, { tag: toHex(tag), latest, first, last, asof });
}

export function formatRoster(roster: Roster): string {
  const { tenant, chains, digest, asOf: asof = 'now' } = roster;
  return formatStatement(ROSTER, roster, { tenant: toHex(tenant), chains, digest: toBase64(digest), asof });
}

export function formatTimeline(page: TimelinePage): string {
  const took = page.took.map(({ length, time }) => `${length}:${time}`).join(' ') || 'none';
  const { backlog, ordered, after } = page;
  const last = page.last ? toBase64(page.last) : 'none';
  return formatStatement(TIMELINE, page, { tag: toHex(page.tag), backlog, ordered, after, took, last });
}

function formatStatement<Keyword extends string>(
  { header, keywords }: StatementKind<Keyword>,
  statement: Statement,
  values: Record<Keyword, string | number>,
): string {
  const lines = [
    ...keywords.map((keyword) => `${keyword} ${values[keyword]}`),
    `time ${statement.time}`,
    `nonce ${statement.nonce ?? 'none'}`,
  ];
  return `${header}\n${formatCheckpoint(statement)}${lines.join('\n')}\n`;
}
