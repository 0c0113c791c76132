import { code, count, facts, note, number, type Fact } from '../components.js';
import { button, download, h, type Child } from '../dom.js';
import type { Proof } from '../jobs/anchors.js';
import { describeLeaves, pathDrawing } from './path.js';
import { trustBanner } from './trust-banner.js';

export function proofView(proof: Proof): Child {
  const { index, size, path, anchor, trust, text } = proof;
  const kind = anchor ? `an anchor of ${count(anchor.length, 'record')}` : 'an entry that is no anchor';
  const checked = `The leaf is ${kind}. With ${count(path.length, 'more hash', 'more hashes')}, it gives that checkpoint’s root.`;
  const hashes: Fact[] = [
    ['The leaf', code(proof.leafHash)],
    ...path.map((node): Fact => [describeLeaves(node), code(node.hash)]),
    ['The root', code(proof.root)],
  ];
  return h(
    'article',
    { class: 'card report', 'aria-label': 'Inclusion proof' },
    trustBanner(`The path of leaf ${number(index)} in a tree of ${number(size)}`, trust, h('p', '', checked)),
    h(
      'div',
      'part',
      pathDrawing(proof),
      note('Read it from the bottom: at each dot, the hash so far is hashed with the one beside it.'),
      h('details', '', h('summary', '', 'Every hash'), facts(hashes)),
    ),
    h(
      'div',
      'part actions',
      button('Download the proof', () => download(`leaf-${index}.proof`, text, 'application/octet-stream')),
    ),
  );
}
