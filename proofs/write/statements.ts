import { ROSTER, type Roster } from '../anchor/roster.js';
import type { Statement, StatementKind } from '../anchor/statement.js';
import { STATUS_LIST, type ListedChain, type ListProof, type StatusList } from '../anchor/status-list.js';
import { STATUS, type Status } from '../anchor/status.js';
import { TIMELINE, type DatedAnchor, type TimelinePage } from '../anchor/timeline.js';
import { cborInteger, encodeCbor } from '../cbor.js';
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
  const took = formatDates(page.took, ' ');
  const { backlog, ordered, after } = page;
  const last = page.last ? toBase64(page.last) : 'none';
  return formatStatement(TIMELINE, page, { tag: toHex(page.tag), backlog, ordered, after, took, last });
}

export function formatStatusList(list: StatusList): string {
  const line = (valueOf: (chain: ListedChain) => string | number): string => list.chains.map(valueOf).join(' ');
  return formatStatement(STATUS_LIST, list, {
    tags: line(({ tag }) => toHex(tag)),
    latest: line(({ latest }) => (latest ? toBase64(latest) : 'none')),
    first: line(({ first }) => first),
    last: line(({ last }) => last),
    backlog: line(({ backlog }) => backlog),
    took: line(({ took }) => formatDates(took, ',')),
  });
}

export function encodeListAnswer(note: string, checkpoint: string, { anchors, path }: ListProof): Uint8Array {
  return encodeCbor([note, checkpoint, anchors.map(([index, leaves]) => [cborInteger(index), leaves]), path]);
}

function formatDates(took: readonly DatedAnchor[], separator: string): string {
  return took.map(({ length, time }) => `${length}:${time}`).join(separator) || 'none';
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
