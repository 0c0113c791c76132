import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { aatChain, jsonLines, linkNhe, nheEntry } from '../../support/chains.js';
import { fileOf, refuses } from '../../support/cli.js';
import { anchorlog, scratch } from '../../support/commands.js';
import { Noise } from '../../recorder/agents.js';

/** Somebody else's chain, with no content. */
function foreignChain(length, planted = {}) {
  const noise = new Noise(2);
  const entries = Array.from({ length }, (_, step) => {
    const { tokens = noise.around(300, 0.5), request_id = `req_${step}` } = planted[step] ?? {};
    const action = { request_id, capture_mode: 'action', token_count: null, byte_count: noise.around(200, 0.3) };
    return [nheEntry(2 * step, { request_id, token_count: tokens }), nheEntry(2 * step + 1, action)];
  });
  return linkNhe(entries.flat());
}

const analyze = (content, ...args) => anchorlog(['analyze', fileOf(content), ...args]);

t.test('a steady chain with no content exits 0, and says what was not done', async (t) => {
  const { code, stdout } = await analyze(foreignChain(300));
  t.equal(code, 0);
  t.match(stdout, /^steady\n.* 0 of 300 actions/);
  t.match(stdout, /no content beside the chain: 300\. .*byte_count/);
  t.match(stdout, 'but not its anchors');
});

t.test('outliers are listed, however the file was saved', async (t) => {
  const chain = foreignChain(150, { 40: { tokens: 3, request_id: '\x1b[2Jrash' }, 120: { tokens: 50_000 } });
  const clean = await analyze(chain);
  t.equal(clean.code, 3);
  t.match(
    clean.stdout,
    /^81 .* \+\d+\.\d +too little: 3 tokens .*\\u001b\[2Jrash\n241 .* -\d+\.\d +too much: 50000 tokens/m,
  );
  t.strictSame(await analyze(`\ufeff${jsonLines(chain).replaceAll('\n', '\r\n\r\n')}`), clean);
  const packed = join(scratch(), 'chain.jsonl.gz');
  writeFileSync(packed, gzipSync(readFileSync(fileOf(chain))));
  t.strictSame(await anchorlog(['analyze', packed]), clean);

  const torn = await analyze(`${jsonLines(chain)}{"entry_index":3`, '--json', '--window', 50, '--threshold', 4.5);
  t.match(JSON.parse(torn.stdout), {
    format: 'anchorlog/analysis/v1',
    result: 'divergent',
    window: 50,
    threshold: 4.5,
    notes: [/unfinished entry at line 301/],
    flags: [{ entry_index: 81, measured_by: 'byte_count', reasoning: { tokens: 3 } }, { entry_index: 241 }],
  });
});

t.test('a short chain is not called steady', async (t) => {
  t.match(await analyze(foreignChain(5)), { code: 3, stdout: /^too-few-actions\n[^]*not scored: 5/ });
});

t.test('a broken chain gives no result', async (t) => {
  const chain = foreignChain(150, { 3: { tokens: 1 } });
  chain[298].token_count++;
  const result = await analyze(chain);
  refuses(t, result, /broken at line 299/, 1);
  t.equal(result.stdout, '');
});

t.test('wrong calls', async (t) => {
  const chain = foreignChain(1);
  refuses(t, await analyze(aatChain(2)), /does not start with an nhe-1 entry/);
  refuses(t, await anchorlog(['analyze', join(scratch(), 'none')]), /none/);
  refuses(t, await analyze(chain, '--window', 19), /from 20 to 1000/);
  refuses(t, await analyze(chain, '--threshold', 0), /above 0/);
  refuses(t, await analyze(chain, '--sensitivity', 'transfer'), /CLASS=WEIGHT/);
});
