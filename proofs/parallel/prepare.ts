import { wrongCall } from '../errors.js';
import { BUILT_IN_FORMATS } from '../formats/built-in.js';
import { parseDescription } from '../formats/description.js';
import { prepareDigest } from '../profiles/json-profile.js';
import { JSON_RULES } from '../profiles/registry.js';
import type { Prepared, PreparedChunk, Task } from './workers.js';

const [LF, OPEN_BRACE] = [0x0a, 0x7b];
/** The result for a shorter line would cost more to hand over than to make, and take many times the line's memory. */
const MIN_LINE_BYTES = 64;

type Preparer = (line: Uint8Array) => Prepared | undefined;

/** The work of a worker. Each result depends only on the task and on the bytes of its line. */
export function prepareChunk(task: Task, chunk: Uint8Array): PreparedChunk {
  const prepare = findPreparer(task);
  const prepared: PreparedChunk = { starts: [], ends: [], results: [] };
  for (let start = 0, end; (end = chunk.indexOf(LF, start)) >= 0; start = end + 1) {
    if (chunk[start] !== OPEN_BRACE || end - start < MIN_LINE_BYTES) continue;
    const result = attempt(prepare, chunk.subarray(start, end));
    if (result === undefined) continue;
    prepared.starts.push(start);
    prepared.ends.push(end);
    prepared.results.push(result);
  }
  return prepared;
}

/** Hashing may throw for a record of the wrong form. The reader checks the form first, and says what is wrong. */
function attempt(prepare: Preparer, line: Uint8Array): Prepared | undefined {
  try {
    return prepare(line);
  } catch {
    return undefined;
  }
}

function findPreparer({ profile, description }: Task): Preparer {
  if (description !== undefined) return parseDescription(description).prepare;
  const rules = JSON_RULES.find(({ name }) => name === profile);
  if (rules) return (line) => prepareDigest(rules, line);
  const format = BUILT_IN_FORMATS.find(({ name }) => name === profile);
  if (format) return format.prepare;
  throw wrongCall(`the profile ${profile} has no work for other threads`);
}
