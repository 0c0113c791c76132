// A crash can leave half a record in a file of JSON Lines, after which the writer goes on from its last whole record,
// on the same line or the next. This finds where such a fragment ends. It accepts no record: what follows is read as
// usual. A writer and a verifier must find the same fragments, so only the bytes of the line may decide.

import { ObjectSplitter } from './splitter.js';
import { JsonSyntaxError, type JsonObject } from './strict.js';

const [CR, QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE] = [0x0d, 0x22, 0x5c, 0x7b, 0x7d];

export interface FragmentRules {
  parse: (text: string, what: string) => unknown;
  /** Whether an object is meant as a record of the chain. */
  isRecord?: (object: JsonObject) => boolean;
}

/** Returns the length of the fragment with which a line starts, or undefined if it does not start with one. */
export function fragmentLength(bytes: Uint8Array, rules: FragmentRules): number | undefined {
  const line = bytes.at(-1) === CR ? bytes.subarray(0, -1) : bytes;
  const isWholeLine = isUnfinished(line, rules) && new ObjectSplitter().push(line).next().done;
  const start = startOfLastObject(line);
  const last = start > 0 && isUnfinished(line.subarray(0, start), rules) && parseOrSkip(line.subarray(start), rules);
  // A line that is valid as far as it goes may end in a value of its own, and not in the next record.
  if (last && (!isWholeLine || rules.isRecord?.(last))) return start;
  return isWholeLine ? bytes.length : undefined;
}

export function parseOrSkip(bytes: Uint8Array, rules: FragmentRules): JsonObject | undefined {
  try {
    return bytes[0] === OPEN_BRACE ? (rules.parse(new TextDecoder().decode(bytes), 'it') as JsonObject) : undefined;
  } catch {
    return undefined;
  }
}

function isUnfinished(bytes: Uint8Array, rules: FragmentRules): boolean {
  try {
    rules.parse(new TextDecoder().decode(bytes), 'it');
    return false;
  } catch (error) {
    return error instanceof JsonSyntaxError && error.unfinished;
  }
}

/** Scans backwards, since the quotes of the fragment cannot be relied on. Returns -1 if no object ends the line. */
function startOfLastObject(line: Uint8Array): number {
  if (line.at(-1) !== CLOSE_BRACE) return -1;
  let [depth, isInString] = [0, false];
  for (let at = line.length - 1; at >= 0; at--) {
    if (line[at] === QUOTE) {
      let slashes = 0;
      while (line[at - 1 - slashes] === BACKSLASH) slashes++;
      if (slashes % 2 === 0) isInString = !isInString;
    } else if (!isInString && line[at] === CLOSE_BRACE) depth++;
    else if (!isInString && line[at] === OPEN_BRACE && --depth === 0) return at;
  }
  return -1;
}
