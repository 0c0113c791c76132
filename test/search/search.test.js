import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { ROOT, scratch } from '../support/commands.js';
import { chainWorlds, folderWorlds, keeperWorlds, listWorlds, loadVerifier, periodWorlds, search } from './search.js';
import { DAY } from './worlds.js';

await skipFile(t, fullOnly);
const WORLDS = chainWorlds().concat(folderWorlds(), periodWorlds());
const OF_KEEPERS = keeperWorlds();
const OF_LISTS = listWorlds();
const sampleOf = (worlds, numRuns) =>
  fc.sample(fc.nat(worlds.length - 1), { seed: 1, numRuns, unbiased: true }).map((at) => worlds[at]);

/** A copy of the verifier with one piece of its compiled code replaced. */
function sabotaged(file, rule, replacement) {
  const root = scratch();
  for (const path of [
    'package.json',
    'dist/proofs',
    'dist/src/client',
    'dist/src/files/leaf-cache.js',
    'dist/src/net',
    'dist/src/time',
    'dist/src/crypto/hash.js',
    'dist/src/crypto/ml-dsa.js',
  ]) {
    cpSync(join(ROOT, path), join(root, path), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  const path = join(root, 'dist/proofs', file);
  const [before, ...after] = readFileSync(path, 'utf8').split(rule);
  if (after.length !== 1) throw new Error(`${file} has "${rule}" ${after.length} times`);
  writeFileSync(path, before + replacement + after[0]);
  return loadVerifier(root);
}

t.test('no wrong verdict in a sample of the worlds', async (t) => {
  const { outcomes, ...found } = await search(await loadVerifier(), [
    ...sampleOf(WORLDS, 1500),
    ...sampleOf(OF_KEEPERS, 300),
    ...sampleOf(OF_LISTS, 300),
  ]);
  t.strictSame(found, {});
  for (const outcome of [
    'verified',
    'truncated',
    'replaced',
    'missing-chain',
    'no-answer',
    'no-history',
    'not-anchored',
    'stale',
    'witnessed-late',
    'unchecked-files',
  ]) {
    t.ok(outcomes.has(outcome), outcome);
  }
});

const CUT = { file: 'cut at the second anchor' };
const QUIET = { history: 'timely', log: 'silent', asOf: undefined };
const LATE = { history: 'backdated', file: 'whole' };
const EARLY = { since: 15 * DAY, file: 'from record 4' };
const LESS_LOG = { chain: 'whole', rest: 'no log file' };
const SCANNED = { log: 'serves leaves' };
const WITH_LOG = { rest: 'the log file, litter and a README' };

// Each row has the rule, its file, the code and what replaces it, what the search must then find, and where to look.
// Looking everywhere finds the same, and takes minutes.
for (const [rule, file, code, replacement, violation, where] of [
  [
    'answers must be complete',
    'verdict/decide.js',
    'checkComplete(question, state) ??',
    '',
    'verified',
    { ...CUT, ...QUIET, policy: 'any of 2' },
  ],
  [
    'a tail is not covered',
    'verdict/decide.js',
    'tail <= question.allowTail',
    'true',
    'verified',
    { file: 'with a record added' },
  ],
  [
    'a bundle goes stale',
    'options.js',
    '? HOUR : Infinity',
    '? Infinity : Infinity',
    'verified',
    { ...CUT, ...QUIET, channel: 'bundle' },
  ],
  [
    'a bundle must reach the as-of time',
    'verdict/poll.js',
    'time < (question.asOf ?? 0)',
    'false',
    'verified',
    { ...CUT, ...QUIET, channel: 'bundle', asOf: 35 * DAY },
  ],
  [
    'the oldest needed answer counts',
    'verdict/poll.js',
    'areComplete(policy, since(time))',
    'true',
    'verified',
    { ...CUT, ...QUIET, channel: 'bundle' },
  ],
  [
    "any mirror's date asks for an anchor",
    'verdict/as-of.js',
    'timelines.map(',
    'timelines.slice(0, 1).map(',
    'verified',
    { ...CUT, asOf: 35 * DAY },
  ],
  [
    'an undated anchor may be early',
    'verdict/as-of.js',
    'times !== undefined && times.first > asOf',
    'true',
    'verified',
    { file: 'cut at the first anchor', asOf: 27 * DAY },
  ],
  [
    'a late mirror excuses nothing',
    'verdict/as-of.js',
    'sinceOf(answer) <= asOf',
    'true',
    'verified',
    { ...CUT, asOf: 35 * DAY },
  ],
  [
    "the log's clock dates nothing",
    'verdict/timelines.js',
    'witness !== undefined',
    'true',
    'failed',
    { ...CUT, asOf: 27 * DAY },
  ],
  [
    'it takes a quorum to date',
    'verdict/quorum.js',
    'areQuorum(policy, servers))',
    'true)',
    'verified',
    { file: 'whole' },
  ],
  ['a delay counts', 'verdict/decide.js', 'delays.lateRecords === 0', 'true', 'verified', LATE],
  ['one mirror can deny an adoption', 'verdict/delay.js', ', ...byMirrors', '', 'verified', LATE],
  [
    'a silent witness makes no adoption',
    'verdict/delay.js',
    'quorumTime(policy, firsts(0))',
    'Infinity',
    'verified',
    { ...LATE, policy: 'all of 2' },
  ],
  [
    'a mirror must have seen the chain begin',
    'verdict/delay.js',
    'this.isBeginningUnknown ? 0',
    'false ? 0',
    'verified',
    { ...LATE, policy: '2 of 3' },
  ],
  [
    'a bundle needs every witness for an adoption',
    'verdict/delay.js',
    'isBundle ||',
    '',
    'verified',
    { ...LATE, policy: 'all of 2' },
  ],
  [
    'an old answer is no answer',
    'verdict/delay.js',
    'isBundle && !latest',
    'false',
    'verified',
    { ...LATE, policy: 'all of 2' },
  ],
  [
    'catching up is no delay',
    'verdict/delay.js',
    'Math.max(claimed, first)',
    'claimed',
    'unconfirmed',
    { file: 'whole', policy: 'any of 2' },
  ],
  [
    'only old records may be absent',
    'verdict/expiry.js',
    'records) < since)',
    'records) < Infinity)',
    'verified',
    EARLY,
  ],
  ['one mirror can deny an expiry', 'verdict/expiry.js', 'denying.length === 0', 'true', 'verified', EARLY],
  [
    'catching up denies no expiry',
    'verdict/expiry.js',
    'record > backlog',
    'true',
    'unconfirmed',
    { since: 15 * DAY, file: 'from record 2' },
  ],
  [
    'an absent chain is missing',
    'verdict/folder/folder-check.js',
    'absentOutcome, filesOutcome',
    'filesOutcome',
    'verified',
    LESS_LOG,
  ],
  [
    'a late mirror excuses no chain',
    'verdict/folder/absent.js',
    'checkAsOf(question, state, records) ??',
    '',
    'verified',
    { ...LESS_LOG, asOf: 35 * DAY },
  ],
  [
    'a roster alone fails nothing',
    'verdict/folder/absent.js',
    'records > 0',
    'true',
    'failed',
    { ...WITH_LOG, chain: 'whole' },
  ],
  [
    'other files are unchecked',
    'verdict/folder/folder-check.js',
    'absentOutcome, filesOutcome',
    'absentOutcome',
    'verified',
    { rest: 'a manifest' },
  ],
  [
    'a README holds no records',
    'verdict/folder/pass-over.js',
    "return { file: path, code: 'holds-records' }",
    '',
    'verified',
    { rest: 'a README with records' },
  ],
  [
    'litter stands for no chain',
    'verdict/folder/sort.js',
    'part && kindByPath(file.path)',
    'false',
    'verified',
    { ...WITH_LOG, chain: 'in litter alone' },
  ],
  ['a manifest is no chain', 'profiles/identify.js', ' && fields.link in first', '', 'failed', { rest: 'a manifest' }],
  [
    'an export must reach the next cosignature',
    'verdict/as-of.js',
    'scanned.lackedAt(records + 1) >= asOf',
    'true',
    'verified',
    { ...SCANNED, ...CUT, asOf: 35 * DAY },
  ],
  ['a gap before a chain counts', 'verdict/delay.js', 'lacked || had', 'had', 'verified', { ...SCANNED, ...LATE }],
  [
    'a cosignature must lack an adopted chain',
    'verdict/delay.js',
    'scanned?.lackedAt(1) === 0',
    'false',
    'verified',
    { ...SCANNED, ...LATE },
  ],
  [
    'an old list is not taken for a new one',
    'verdict/statements.js',
    'claim.nonce !== this.#query.nonce',
    'false',
    'report',
    { lists: 'of day 25, replayed', channel: 'live' },
  ],
  [
    'a list and its proof name the same anchor',
    'verdict/statuses.js',
    '!equalBytes(latest.hash, chain.latest)',
    'false',
    'report',
    { lists: 'with the proof of an earlier anchor', channel: 'live', chain: 'cut' },
  ],
  [
    "a list's anchors must be in the tree",
    'verdict/statuses.js',
    '!checkInclusions(proven, claim, signed.list.path)',
    'false',
    'report',
    { lists: 'with an anchor that is not in the tree', channel: 'live', chain: 'whole' },
  ],
  [
    "a list's dates count",
    'verdict/timelines.js',
    '...listed, after: 0',
    '...listed, took: [], after: 0',
    'report',
    { lists: 'with all anchors', history: 'timely', chain: 'whole', asOf: undefined, since: undefined },
  ],
  [
    'advice names a time that works',
    'report/times.js',
    'times[at] - 1',
    'times[at]',
    'advice',
    { ...CUT, asOf: undefined },
  ],
]) {
  t.test(`the search fails without the rule that ${rule}`, async (t) => {
    const worlds = (where.lists ? OF_LISTS : where.log === SCANNED.log ? OF_KEEPERS : WORLDS).filter((world) =>
      Object.entries(where).every(([name, value]) => world[name] === value),
    );
    const found = await search(await sabotaged(file, code, replacement), sampleOf(worlds, 4000));
    t.match(found.violation, violation === 'advice' ? /^the advice/ : `wrong ${violation}`);
  });
}
