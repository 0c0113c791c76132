import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUILT_IN_FORMATS } from '../../../dist/proofs/formats/built-in.js';
import { DESCRIPTION_FORMAT, parseDescription } from '../../../dist/proofs/formats/description.js';
import { ROOT } from '../../support/commands.js';

export const FOLDER = join(ROOT, 'vectors/descriptions');
export const vector = (name) => readFileSync(join(FOLDER, name), 'utf8');
export const sampleLines = (name) => vector(`${name}.sample.jsonl`).trim().split('\n');
export const builtIn = (name) => BUILT_IN_FORMATS.find((format) => format.name === name);
export const described = (fields) => parseDescription(JSON.stringify({ format: DESCRIPTION_FORMAT, ...fields }));

/** All that a format reports of a text, a list of lines, or `{files}`. Each head is the text that would be hashed. */
export async function readAs(format, content, { size = 65536, ...context } = {}) {
  const result = { heads: [], lines: [], times: [], outside: {} };
  const files = (content.files ?? [content]).map((file) => {
    const bytes = Buffer.from(Array.isArray(file) ? `${file.join('\n')}\n` : file);
    return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
  });
  try {
    await format.reader(String).read(files, {
      ...context,
      onIdentity: (identity) => (result.identity = identity),
      onRecord(head, line, time) {
        result.heads.push(head);
        result.lines.push(line);
        result.times.push(time);
      },
      onUnfinished: (line) => (result.unfinished = line),
      onOutside: ({ path, mayHoldRecords }) => (result.outside[path] = mayHoldRecords),
    });
  } catch (error) {
    result.error = error;
  }
  const ending = result.error?.code ?? (result.unfinished ? 'unfinished' : 'ok');
  return { ...result, outcome: `${result.heads.length} ${ending}` };
}
