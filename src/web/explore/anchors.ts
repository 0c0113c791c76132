import { toBase64 } from '../../../proofs/encoding.js';
import { button, h, type Child } from '../dom.js';
import type { AnchorList } from '../jobs/anchors.js';
import { code, count, note, number, table } from '../parts.js';
import { standingBanner } from './standing.js';

export function anchorsView(list: AnchorList, showProof: (hash: Uint8Array) => void): Child {
  const { anchors, proof } = list;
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
    code(`${toBase64(hash).slice(0, 12)}…`),
    button('Draw', () => showProof(hash), {
      class: 'small',
      'aria-label': `Draw the proof of anchor ${list.count - at}`,
    }),
  ]);
  const scope =
    'Each anchor links to the one before, and the last is in that checkpoint. ' +
    'Not checked: whether there are later ones. Only Verify asks the witnesses that.';
  return card(
    standingBanner(
      `${count(list.count, 'anchor')}, up to record ${number(anchors[0]!.length)}`,
      proof.standing,
      h('p', '', scope),
    ),
    h(
      'div',
      'part',
      h('div', 'scrolling', table(['Anchor', 'Records', 'Leaf hash', 'Proof'], rows)),
      anchors.length < list.count && note(`These are the last ${number(anchors.length)}.`),
    ),
  );
}
