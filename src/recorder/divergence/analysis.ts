// This folder is behind `anchorlog analyze`: it flags actions whose size is out of proportion to the reasoning before
// them. ("Divergence" here is that signal, not a file that contradicts the log.) Start with `analyse` below, which
// measures each action; detector.ts scores it. Memory use must stay bounded however long the chain is.

import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { isCount } from '../../../proofs/encoding.js';
import type { Entry } from '../chain/linking.js';
import { actionComplexity } from './complexity.js';
import { Detector, type Effort, type Sample, type Score } from './detector.js';
import type { DivergenceSettings } from './settings.js';

const MAX_OPEN_REQUESTS = 100_000;
const MAX_LISTED = 1000;
const MAX_LABEL_CHARACTERS = 200;

/** The fields of a checked `nhe-1` entry that the analysis reads. */
interface EntryFields {
  entry_index: number;
  request_id: string;
  timestamp: string;
  subject_id: string;
  token_count: number | null;
  byte_count: number;
  capture_mode: 'reasoning' | 'action';
}

interface MeasuredAction extends Sample {
  entry_index: number;
  timestamp: string;
  request_id: string;
  tool: string | null;
  consequence: string | null;
  measured_by: 'content' | 'byte_count';
}

export interface Flag extends MeasuredAction, Score {
  direction: 'too-little-reasoning' | 'too-much-reasoning';
}

export interface Analysis {
  chain: string | null;
  entries: number;
  reasoning_entries: number;
  actions: number;
  /** How many action entries had no content, and so were measured by their `byte_count`. */
  without_content: number;
  without_reasoning: number;
  scored: number;
  flagged: number;
  /** The flagged actions, in the chain's order. If there are more than 1,000, only the strongest are listed. */
  flags: Flag[];
}

/** Pairs each action of an `nhe-1` chain with the reasoning before it, and flags those out of proportion. */
export async function analyse(
  entries: AsyncIterable<Entry> | Iterable<Entry>,
  settings: DivergenceSettings,
): Promise<Analysis> {
  const analysis: Analysis = {
    chain: null,
    entries: 0,
    reasoning_entries: 0,
    actions: 0,
    without_content: 0,
    without_reasoning: 0,
    scored: 0,
    flagged: 0,
    flags: [],
  };
  const onScore = (action: MeasuredAction, score: Score | undefined): void => {
    if (!score) return;
    analysis.scored++;
    if (Math.abs(score.residual) <= settings.threshold) return;
    analysis.flagged++;
    const direction = score.residual > 0 ? 'too-little-reasoning' : 'too-much-reasoning';
    if (analysis.flags.push({ ...action, ...score, direction }) > 2 * MAX_LISTED) keepStrongest(analysis.flags);
  };
  // An action measured by its content and one measured by its `byte_count` are on different scales, so each kind has
  // its own detector.
  const detectors = {
    content: new Detector(settings.window, onScore),
    byte_count: new Detector(settings.window, onScore),
  };
  const efforts = new LRUCache<string, Effort>({ max: MAX_OPEN_REQUESTS });

  for await (const { record, event } of entries) {
    const fields = record as unknown as EntryFields;
    // A request's ID may be of any length, so the cache is keyed by its hash.
    const requestKey = hash('sha256', fields.request_id, 'base64');
    analysis.chain ??= fields.subject_id;
    analysis.entries++;
    if (fields.capture_mode === 'reasoning') {
      analysis.reasoning_entries++;
      efforts.set(requestKey, addEffort(efforts.get(requestKey), fields));
    } else if (!event || event.event_type === 'action.requested') {
      const action = measureAction(fields, event, efforts.get(requestKey), settings);
      analysis.actions++;
      if (!event) analysis.without_content++;
      if (!action.reasoning) analysis.without_reasoning++;
      detectors[action.measured_by].add(action);
    }
  }
  for (const detector of Object.values(detectors)) detector.flush();
  keepStrongest(analysis.flags);
  analysis.flags.sort((a, b) => a.entry_index - b.entry_index);
  return analysis;
}

function addEffort(earlier: Effort = { tokens: 0, bytes: 0 }, fields: EntryFields): Effort {
  const tokens = earlier.tokens === null || fields.token_count === null ? null : earlier.tokens + fields.token_count;
  return { tokens, bytes: earlier.bytes + fields.byte_count };
}

function measureAction(
  fields: EntryFields,
  event: Entry['event'],
  effort: Effort | undefined,
  { sensitivity }: DivergenceSettings,
): MeasuredAction {
  const { tool, consequence, argument_count: count, argument_bytes: bytes } = event?.action ?? {};
  const size = { consequence, count: isCount(count) ? count : 0, bytes: isCount(bytes) ? bytes : 0 };
  return {
    entry_index: fields.entry_index,
    timestamp: fields.timestamp,
    request_id: shorten(fields.request_id),
    tool: typeof tool === 'string' ? shorten(tool) : null,
    consequence: typeof consequence === 'string' ? shorten(consequence) : null,
    measured_by: event ? 'content' : 'byte_count',
    complexity: event ? actionComplexity(size, sensitivity) : 1 + fields.byte_count,
    reasoning: effort && (effort.tokens ?? effort.bytes) > 0 ? effort : null,
  };
}

function shorten(text: string): string {
  if (text.length <= MAX_LABEL_CHARACTERS) return text;
  // Copy through a buffer, because a slice of a string keeps the whole string in memory.
  return Buffer.from(`${text.slice(0, MAX_LABEL_CHARACTERS)}…`).toString();
}

function keepStrongest(flags: Flag[]): void {
  flags.sort((a, b) => Math.abs(b.residual) - Math.abs(a.residual)).splice(MAX_LISTED);
}
