import { parseTimeline } from '../../../proofs/anchor/timeline.js';
import { equalBytes, toHex } from '../../../proofs/encoding.js';
import { malformed } from '../../../proofs/errors.js';
import { isJsonObject } from '../../../proofs/json/strict.js';
import { parseNote } from '../../../proofs/tlog/note.js';
import type { Endpoint } from '../../client/http.js';
import { requireMinimumRate } from '../../client/minimum-rate.js';

/** When a server says that it took each anchor. The timeline's signature is not checked, so this is only its word. */
export interface ServerTimes {
  /** Unix seconds, by the anchor's length. */
  byLength: Map<number, number>;
  isLogsClock: boolean;
}

/** Fetches the times of the anchors longer than `after`, up to length `last`. Undefined if the server gives none. */
export async function askTimes(
  endpoint: Endpoint,
  tag: Uint8Array,
  after: number,
  last: number,
): Promise<ServerTimes | undefined> {
  const pages = requireMinimumRate(async (from: number): Promise<string> => {
    const answer = await endpoint.json(`v1/timeline/${toHex(tag)}`, { query: { after: from } });
    if (isJsonObject(answer) && typeof answer.timeline === 'string') return answer.timeline;
    throw malformed('its answer holds no timeline');
  });
  const times: ServerTimes = { byLength: new Map(), isLogsClock: false };
  try {
    for (let end = after; end < last;) {
      const { text, signatures } = parseNote(await pages(end), 'the timeline');
      const page = parseTimeline(text);
      if (!equalBytes(page.tag, tag) || page.after !== end || page.took.length === 0) break;
      for (const { length, time } of page.took) times.byLength.set(length, time);
      times.isLogsClock ||= signatures.some(({ name }) => name === page.origin);
      end = page.took.at(-1)!.length;
    }
  } catch {
    // An older server has no timeline route. Its anchors are still listed, without times.
  }
  return times.byLength.size > 0 ? times : undefined;
}
