// Version 1 bundles, which date only a chain's first and last anchors, as freeze-bundles.js had release 0.1.0 make them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { pasted, reportOf } from '../support/cli.js';
import { scratch } from '../support/commands.js';
import { unpack } from './pack.js';

const cwd = scratch();
unpack(readFileSync(join(import.meta.dirname, 'bundles/0.1.0.json.gz')), cwd);
const released = JSON.parse(readFileSync(join(cwd, 'verdicts.json'), 'utf8'));
const env = { ANCHORLOG_POLICY: 'policy', ANCHORLOG_TENANT: 'acme' };
const check = (command, ...args) => reportOf({ env, cwd }, ...command.split(' '), ...args);

/** The release verified these. They hold nightly anchors that have no date, and so take that of the last night. */
const UNDATED = /^(verify (whole|cut)\/daily|audit (whole|cut|withheld))/;

t.test("they give the release's verdicts", async (t) => {
  for (const bundle of ['plain', 'as-of']) t.match(readFileSync(join(cwd, `${bundle}.bundle`), 'latin1'), 'bundle/v1');
  t.equal(Object.keys(released).length, 26);
  for (const [command, expected] of Object.entries(released)) {
    let report = await check(command);
    if (expected.code === 0 && UNDATED.test(command)) {
      t.hasStrict(report, { code: 3, reason: 'witnessed-late' }, `${command}: late`);
      t.match(report.detail, /Too few dates were given/, 'which accuses nobody');
      t.match(report.advice[0], /^Ask for a new bundle/);
      report = await check(command, ...pasted(report.advice, /add (--late-after \w+)/));
    }
    const { code, verdict, reason, covered, missing } = report;
    t.same(JSON.parse(JSON.stringify({ code, verdict, reason, covered, missing })), expected, command);
  }
});

t.test('where the release was wrong, they do not', async (t) => {
  const cut = await check('verify as-of/daily.jsonl --chain daily --bundle as-of.bundle');
  t.hasStrict(cut, { code: 1, reason: 'truncated' }, 'an as-of time that only the maker chose is ignored');
  const whole = 'verify whole/later.jsonl --chain later --bundle plain.bundle';
  const old = await check(whole);
  t.hasStrict(old, { code: 3, reason: 'stale' });
  t.hasStrict(await check(whole, ...pasted(old.advice, /add (--as-of \S+Z)/)), { code: 0, covered_as_of: 4 });
});

t.test('history gives an undated anchor the next known time, and says so', async (t) => {
  const report = await check('history daily --bundle plain.bundle --nonce 0123456789abcdef');
  const { first_witnessed: first, last_witnessed: last } = report;
  t.equal(Math.round((last - first) / 86_400), 5);
  t.same(
    report.anchors.map(({ witnessed }) => witnessed),
    [first, last, last, last, last, last],
  );
  t.match(report.detail, /may have been witnessed before the time shown/);
});
