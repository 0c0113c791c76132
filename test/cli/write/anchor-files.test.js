import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { openingDigest } from '../../../dist/proofs/profiles/opening.js';
import { formatVkey } from '../../../dist/proofs/tlog/keys.js';
import { signOpening } from '../../../dist/proofs/write/opening.js';
import { readLogFolder } from '../../../dist/src/log/folder.js';
import { aatRecord, jsonLines, linkAat } from '../../support/chains.js';
import { chainOf, fileOf, refuses, verifyJson } from '../../support/cli.js';
import { anchorlog, scratch } from '../../support/commands.js';
import { startStack } from '../../support/servers.js';

const stack = await startStack(t);
const LINES = ['--profile', 'lines'];

function anchor(name, content, ...args) {
  const path = join(scratch(), name);
  writeFileSync(path, Array.isArray(content) ? jsonLines(content) : content);
  return anchorlog(['anchor', path, ...args], stack);
}

t.test('text needs --profile lines once, and is named after its file', async (t) => {
  for (const [name, line] of [
    ['app.log', '[info] started\n'],
    ['json.log', '{"level":30}\n'],
  ]) {
    refuses(t, await anchor(name, line), line[0] === '{' ? /--profile json/ : /--profile lines/);
    refuses(t, await anchor(name, line, '--chain', 'new'), /give --profile (json|lines)/);
    t.match(await anchor(name, line, ...LINES), { code: 0, stdout: `Anchored 1 record of ${name} ` });
    t.match(await anchor(name, `${line}${line}half`), {
      code: 0,
      stdout: /Anchored 2/,
      stderr: /line 3 has no line end/,
    });
    refuses(t, await anchor(name, ''), /truncated/, 1);
  }
  refuses(t, await anchor('short.log', 'half', ...LINES), /nothing to anchor: line 1 has no line end/);
  for (const name of ['_own.log', 'tab\t.log', '.gz']) refuses(t, await anchor(name, 'a\n', ...LINES), /give --chain/);
  t.match(await anchor('_own.log', 'a\n', ...LINES, '--chain', 'own'), { code: 0 });
});

t.test('compressed bytes are never anchored', async (t) => {
  const text = 'a line\n'.repeat(100_000);
  const packed = gzipSync(text);
  refuses(t, await anchor('old.log', packed, ...LINES), /compressed with gzip/);
  refuses(t, await anchor('old.log.gz', gzipSync(packed), ...LINES), /compressed with gzip/);
  refuses(t, await anchor('old.log.gz', packed.subarray(0, -4), ...LINES), /not a whole gzip file/);
  refuses(t, await anchor('old.log.gz', packed, ...LINES, '--follow'), /cannot be followed/);
  refuses(t, await anchor('old.log', Buffer.from('\ufeffa\n', 'utf16le'), ...LINES), /UTF-16; save it as UTF-8/);
  t.match(await anchor('old.log.gz', packed, ...LINES), { code: 0, stdout: /^Anchored 100000 records of old\.log / });
  t.hasStrict(await verifyJson(stack, text, 'old.log'), { code: 0 });
  const records = gzipSync(jsonLines(chainOf('packed', 2000)));
  t.match(await anchor('x.jsonl.gz', records), { code: 0, stdout: /^Anchored 2000 records of packed / });
});

t.test('--vocabulary and --opened-by', async (t) => {
  const vocabulary = (type) => ['--vocabulary', fileOf(JSON.stringify({ version: '1', event_types: [type] }))];
  refuses(t, await anchor('f', chainOf('closed', 2), ...vocabulary('other')), /not in vocabulary/, 1);
  t.match(await anchor('f', chainOf('closed', 2), ...vocabulary('action.completed')), { stdout: /^Anchored 2/ });

  const { signer } = await readLogFolder(stack.log.folder);
  const openedBy = ['--opened-by', formatVkey(signer.key)];
  const opening = signOpening({ tenant: 'acme', chain: 'opened', time: 1 }, signer);
  const opened = linkAat(
    [aatRecord(1, { chain_id: 'opened', opening })],
    Buffer.from(openingDigest(opening)).toString('hex'),
  );
  refuses(t, await anchor('f', chainOf('opened', 1), ...openedBy), /genesis-mismatch/, 1);
  refuses(t, await anchor('f', 'a\n', ...LINES, ...openedBy), /only a chain of the profile aat-ref-1/);
  t.match(await anchor('f', opened, ...openedBy), { code: 0, stdout: /^Anchored 1/ });
  refuses(t, await anchor('f', opened, '--interval', '1s'), /only with --follow/);
});
