import { readdirSync } from 'node:fs';
import t from 'tap';
import { anchorlog, scratch } from '../../support/commands.js';

t.test('demo shows a real verdict for each attack, and leaves nothing behind', async (t) => {
  const temporary = scratch();
  const { code, stdout, stderr } = await anchorlog(['demo'], { env: { TMPDIR: temporary } });
  t.same({ code, stderr }, { code: 0, stderr: '' });
  t.same(stdout.match(/(?<=^ {2})(verified|failed: .*)$/gm), [
    'verified',
    'failed: digest-mismatch',
    'failed: truncated',
    'failed: replaced',
  ]);
  t.same(readdirSync(temporary), []);
});
