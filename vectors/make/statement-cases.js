import { chainTag, tenantTag } from '../../dist/proofs/anchor/names.js';
import { encodeBundleFile, parseBundleFile } from '../../dist/proofs/bundle/format.js';
import { encodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { base64, hex, invalid, valid } from './cases.js';
import { jsonLines, LINES, ORIGINAL } from './chains.js';
import {
  ANCHORS,
  bundleInParts,
  bundleOf,
  bundleOfVersionOne,
  checkpointOf,
  LOG,
  NONCE,
  NOW,
  proofOf,
  rosterOf,
  statusListOf,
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

const tagsOf = (chains) => chains.map((chain) => hex(chainTag('acme', chain)));
const ASKED = ['ach_1', 'unknown', 'app.log'];
async function list(chains, signing) {
  return { tenant: 'acme', chains, nonce: NONCE, answer: hex(await statusListOf(tagsOf(chains), NONCE, signing)) };
}
const listOfOthers = async (chains) => ({ ...(await list(chains)), chains: ASKED });
const withProof = (change) => list(ASKED, { change });
const appLog = ANCHORS[1].time;
const listed = [
  { length: 6, first, last, took },
  { length: 0, first: 0, last: 0, took: [] },
  { length: 3, first: appLog, last: appLog, took: [{ length: 3, time: appLog }] },
];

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
const inParts = await bundleInParts();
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
  'status-list': [
    valid('of two chains and an unknown one', await list(ASKED), { chains: listed }),
    valid('without the anchors of a longer chain', await list(ASKED, { most: 2 }), {
      chains: listed.with(0, { ...listed[0], took: [] }),
    }),
    valid('of an unknown chain alone', await list(['unknown']), { chains: [listed[1]] }),
    invalid('for another nonce', { ...(await list(ASKED)), nonce: OTHER_NONCE }, /our nonce/),
    invalid('with a chain left out', await listOfOthers(ASKED.slice(1)), /another chain/),
    invalid('with a further chain', await listOfOthers([...ASKED, 'ach_2']), /another chain/),
    invalid('in another order', await listOfOthers(ASKED.toReversed()), /another chain/),
    invalid('with a chain twice', await list(['unknown', 'unknown']), /twice/),
    invalid('of 65 chains', await list(Array.from({ length: 65 }, (_, at) => `c${at}`)), /over 64/),
    invalid("signed by the log in the witness's place", await list(ASKED, { by: LOG }), /not signed by/),
    invalid('with a value too few', await list(ASKED, replacing('backlog 0 ', 'backlog ')), /each tag/),
    invalid('with lengths that do not rise', await list(ASKED, replacing(',4:', ',2:')), /do not rise/),
    invalid('of another tree than its checkpoint', await list(ASKED, replacing('\n6\n', '\n7\n')), /another tree/),
    invalid(
      'with an anchor left out',
      await withProof(({ anchors }) => ({ anchors: anchors.slice(0, 1) })),
      /no proof/,
    ),
    invalid(
      "with two chains' anchors swapped",
      await withProof(({ anchors }) => ({ anchors: anchors.toReversed() })),
      /not an anchor of this chain/,
    ),
    invalid(
      'with an earlier anchor',
      await withProof(({ anchors }) => ({ anchors: anchors.with(0, [2, encodeBundle([ANCHORS[2].leaf])]) })),
      /another anchor/,
    ),
    invalid(
      'with an anchor at another index',
      await withProof(({ anchors }) => ({ anchors: anchors.with(0, [5, anchors[0][1]]) })),
      /another tree/,
    ),
    invalid('with a hash too few', await withProof(({ path }) => ({ path: path.subarray(0, -32) })), /another tree/),
    invalid(
      'with a hash too many',
      await withProof(({ path }) => ({ path: Buffer.concat([path, path.subarray(-32)]) })),
      /another tree/,
    ),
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
    valid('of version 3', bundle(inParts), { covered: 3, as_of: NOW }),
    valid('of version 3, as of an earlier time', bundle(inParts, { ...cut, as_of: second }), { covered: 4 }),
    invalid('of version 3, with a cut file', bundle(inParts, cut), /^truncated/),
    invalid('of version 3, without its end', bundle(inParts.subarray(0, -1)), /does not end/),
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
