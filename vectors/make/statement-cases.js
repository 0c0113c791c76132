import { chainTag, tenantTag } from '../../dist/proofs/anchor/names.js';
import { encodeBundleFile, parseBundleFile } from '../../dist/proofs/bundle/format.js';
import { encodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { base64, hex, invalid, valid } from './cases.js';
import { jsonLines, LINES, ORIGINAL } from './chains.js';
import {
  ANCHORS,
  bundleOf,
  bundleOfVersionOne,
  checkpointOf,
  LOG,
  NONCE,
  NOW,
  proofOf,
  rosterOf,
  statusOf,
  TAGS,
  timelineOf,
  treeOf,
} from './log.js';

const OTHER_NONCE = 'f'.repeat(32);
const replacing = (from, to) => ({ edit: (text) => text.replace(from, to) });

async function status(chain, signing, as_of) {
  const answer = await statusOf(chainTag('acme', chain), { nonce: NONCE, asOf: as_of }, signing);
  return { tenant: 'acme', chain, nonce: NONCE, as_of, ...answer };
}
const honest = await status('ach_1');
const [first, second, last] = ANCHORS.filter(({ chain }) => chain === 'ach_1').map(({ time }) => time);

async function timeline(after, signing) {
  const { timeline } = await timelineOf(chainTag('acme', 'ach_1'), after, NONCE, signing);
  return { tenant: 'acme', chain: 'ach_1', nonce: NONCE, after, timeline };
}
const dated = await timeline(0);
const took = [first, second, last].map((time, at) => ({ length: 2 * at + 2, time }));

async function roster(tenant, tags, signing) {
  const answer = await rosterOf(tenantTag(tenant), { nonce: NONCE }, signing);
  return { tenant, nonce: NONCE, ...answer, tags: tags.map(hex) };
}

const file = await bundleOf('app.log');
const parsed = parseBundleFile(file);
const [answer] = parsed.answers;
const bundle = (bytes, rest) => ({
  bundle: hex(bytes),
  tenant: 'acme',
  chain: 'app.log',
  profile: 'lines',
  nonce: NONCE,
  text: `${LINES.join('\n')}\n`,
  ...rest,
});
const changed = (fields, rest) => bundle(encodeBundleFile({ ...parsed, ...fields }), rest);
const cut = { chain: 'ach_1', profile: 'aat-ref-1', text: jsonLines(ORIGINAL.slice(0, 4)) };
const [ofThree, madeAsOf] = [await bundleOf('ach_1'), await bundleOfVersionOne('ach_1', second)];
const strangeHistory = [[answer.subject, encodeBundle([ANCHORS[0].leaf])]];

export const statementCases = {
  status: [
    valid('of three anchors', honest, { length: 6, first, last }),
    valid('as of the second', await status('ach_1', {}, second), { length: 4, first, last: second }),
    valid('of an unknown chain', await status('unknown'), { length: 0, first: 0, last: 0 }),
    invalid('for another nonce', { ...honest, nonce: OTHER_NONCE }, /our nonce/),
    invalid('for another time', { ...honest, as_of: second }, /another time/),
    invalid('of another chain', { ...honest, chain: 'ach_2' }, /another chain/),
    invalid("signed by the log in the witness's place", await status('ach_1', { by: LOG }), /not signed by/),
    invalid('changed after signing', { ...honest, status: honest.status.replace(NOW, NOW + 1) }, /is not valid/),
    invalid('with a further line', await status('ach_1', replacing(/$/, 'more\n')), /does not end/),
    invalid('with another checkpoint', { ...honest, checkpoint: checkpointOf(treeOf(5)) }, /another tree/),
    invalid('with the proof of an earlier anchor', { ...honest, proof: await proofOf(2) }, /another anchor/),
    invalid('with no proof', { ...honest, proof: null }, /no proof/),
  ],
  timeline: [
    valid('of three anchors', dated, { took }),
    valid('after the first', await timeline(2), { took: took.slice(1) }),
    valid('at the end', await timeline(6), { took: [] }),
    invalid('for another nonce', { ...dated, nonce: OTHER_NONCE }, /our nonce/),
    invalid('of another chain', { ...dated, chain: 'ach_2' }, /another page/),
    invalid('a later page in place of the first', { ...(await timeline(2)), after: 0 }, /another page/),
    invalid("signed by the log in the witness's place", await timeline(0, { by: LOG }), /not signed by/),
    invalid(
      'a time changed after signing',
      { ...dated, timeline: dated.timeline.replace(last, first) },
      /is not valid/,
    ),
    invalid('with lengths that do not rise', await timeline(0, replacing(' 4:', ' 2:')), /do not rise/),
    invalid('with a length and no time', await timeline(0, replacing(`:${last}`, '')), /LENGTH:TIME/),
  ],
  roster: [
    valid('of four chains', await roster('acme', TAGS), { chains: 4 }),
    valid('of an unknown tenant', await roster('globex', []), { chains: 0 }),
    invalid('for another nonce', { ...(await roster('acme', TAGS)), nonce: OTHER_NONCE }, /our nonce/),
    invalid('of another tenant', { ...(await roster('globex', [])), tenant: 'acme' }, /another tenant/),
    invalid("signed by the log in the witness's place", await roster('acme', TAGS, { by: LOG }), /not signed by/),
    invalid('a tag withheld', await roster('acme', TAGS.slice(0, -1)), /tags/),
    invalid('tags in another order', await roster('acme', TAGS.toReversed()), /tags/),
    invalid('more chains than leaves', await roster('acme', TAGS, replacing('chains 4', 'chains 7')), /more chains/),
  ],
  bundle: [
    valid('of one chain', bundle(file), { covered: 3, as_of: NOW }),
    valid('as of an earlier time', bundle(ofThree, { ...cut, as_of: second }), { covered: 4, as_of: second }),
    valid('of version 1', bundle(await bundleOfVersionOne('app.log')), { covered: 3, as_of: NOW }),
    valid('of version 1, as of the time it was made for', bundle(madeAsOf, { ...cut, as_of: second }), { covered: 4 }),
    invalid('of version 1, as of a time that only its maker chose', bundle(madeAsOf, cut), /^truncated/),
    invalid('for another nonce', bundle(file, { nonce: OTHER_NONCE }), /another nonce/),
    invalid('relabelled with that nonce', changed({ nonce: OTHER_NONCE }, { nonce: OTHER_NONCE }), /^no-answer/),
    invalid('of another tenant', bundle(file, { tenant: 'globex' }), /of the tenant "acme"/),
    invalid('with its answers left out', changed({ answers: [] }), /^no-answer/),
    invalid(
      'with its latest anchor denied',
      changed({ answers: [{ ...answer, note: answer.note.replace(base64(ANCHORS[1].hash), 'none') }] }),
      /^no-answer/,
    ),
    invalid("with another chain's history", changed({ histories: strangeHistory }), /^no-history/),
    invalid('cut short', bundle(file.subarray(0, 100)), /not a bundle/),
  ],
};
