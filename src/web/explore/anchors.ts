import { toBase64 } from '../../../proofs/encoding.js';
import { code, count, note, number, table, time } from '../components.js';
import { button, h, type Child } from '../dom.js';
import type { AnchorList } from '../jobs/anchors.js';
import type { ServerTimes } from '../jobs/timeline.js';
import { trustBanner } from './trust-banner.js';

export function anchorsView(list: AnchorList, showProof: (hash: Uint8Array) => void): Child {
  const { anchors, proof, times } = list;
  const card = (...children: Child[]): Child =>
    h('article', { class: 'card report', 'aria-label': 'Anchors' }, children);
  if (!proof) {
    const text = 'That is its word, and was not checked. Look at the spelling of the tenant and the chain.';
    const title = h('h2', '', 'This server shows no anchor of that chain');
    return card(h('div', { class: 'verdict plain', tabindex: -1 }, title, h('p', '', text)));
  }
  const rows = anchors.map(({ length, hash }, at) => [
    number(list.count - at),
    number(length),
    ...(times ? [timeCell(times, length)] : []),
    code(`${toBase64(hash).slice(0, 12)}…`),
    button('Draw', () => showProof(hash), {
      class: 'small',
      'aria-label': `Draw the proof of anchor ${list.count - at}`,
    }),
  ]);
  const clock = times ? [times.isLogsClock ? 'By the log’s clock' : 'By this server’s clock'] : [];
  const scope =
    'Each anchor links to the one before, and the last is in that checkpoint. ' +
    'Not checked: whether there are later ones. Only Verify asks the witnesses that.';
  return card(
    trustBanner(
      `${count(list.count, 'anchor')}, up to record ${number(anchors[0]!.length)}`,
      proof.trust,
      h('p', '', scope),
    ),
    h(
      'div',
      'part',
      h('div', 'scrolling anchor-list', table(['Anchor', 'Records', ...clock, 'Leaf hash', 'Proof'], rows)),
      times && note(describeTimes(times)),
      anchors.length < list.count && note(`These are the last ${number(anchors.length)}.`),
    ),
  );
}

function timeCell({ byLength }: ServerTimes, length: number): Child {
  const seconds = byLength.get(length);
  return seconds === undefined
    ? '–'
    : time(seconds)
        .split(/(?<=\d) (?=\d)/)
        .map((half) => [h('span', 'time', half), ' ']);
}

function describeTimes({ isLogsClock }: ServerTimes): string {
  const whose = isLogsClock
    ? 'The times are the log’s own word on when it took each anchor. They are no witness’s, and were not checked.'
    : 'The times are this server’s own word on when it took each anchor, and were not checked.';
  return `${whose} Verify shows by when a quorum had each.`;
}
