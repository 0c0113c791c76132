import t from 'tap';
import { readFirstObjectLeniently } from '../../../dist/proofs/json/lenient.js';

t.test('the first object is found after comments and in an array, and not in blank or other text', async (t) => {
  for (const [text, fields] of [
    ['{"a":"b"} {"c":1}', { a: 'b' }],
    ['// exported today\n{"a":"b"}', { a: 'b' }],
    ['[ /* first */ {"a":1}, {"c":1}]', { a: 1 }],
    ['[1, {"a":1}]', {}],
    ['text {"a":1}', {}],
    [' '.repeat(1024 * 1024), {}],
  ]) {
    t.strictSame(await readFirstObjectLeniently([Buffer.from(text)]), fields, text.slice(0, 40));
  }
});
