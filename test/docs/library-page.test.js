import t from 'tap';
import { blocks, readersShell } from '../support/docs.js';

t.test("the library page's example runs", async (t) => {
  const shell = await readersShell(t);
  const example = blocks('docs/reference/library.md', 'js')[0];
  t.same(await shell('cp vectors/sample.jsonl audit.jsonl; node --input-type=module', example), {
    code: 0,
    stdout: 'true\nverified\n',
    stderr: '',
  });
});
