import { countWithNoun, formatCount } from '../../../proofs/report/words.js';
import { code, facts, note, type Fact } from '../../view/components.js';
import { fold, h, type Child } from '../../view/markup.js';
import { button, download } from '../dom.js';
import type { Proof } from '../jobs/inclusion.js';
import { describeLeaves, pathDrawing } from './path.js';
import { trustBanner } from './trust-banner.js';

export function proofView(proof: Proof): Child {
  const { index, size, path, anchor, trust, text, shortfall, isFromLog } = proof;
  const warning =
    shortfall &&
    `The proof’s file alone will be called invalid, because ${shortfall}. Get one from the log when it can be reached.`;
  const source = isFromLog && ' This proof is the log’s, because the witness’s own lacks the other cosignatures.';
  const kind = anchor ? `an anchor of ${countWithNoun(anchor.length, 'record')}` : 'an entry that is no anchor';
  const checked = `The leaf is ${kind}. With ${countWithNoun(path.length, 'more hash', 'more hashes')}, it gives that checkpoint’s root.`;
  const hashes: Fact[] = [
    ['The leaf', code(proof.leafHash)],
    ...path.map((node): Fact => [describeLeaves(node), code(node.hash)]),
    ['The root', code(proof.root)],
  ];
  return h(
    'article',
    { class: 'card report', 'aria-label': 'Inclusion proof' },
    trustBanner(`The path of leaf ${formatCount(index)} in a tree of ${formatCount(size)}`, trust, {
      more: h('p', '', checked, source),
      warning,
    }),
    h(
      'div',
      'part',
      pathDrawing(proof),
      note('Read it from the bottom: at each dot, the hash so far is hashed with the one beside it.'),
      fold('', 'Every hash', () => facts(hashes)),
    ),
    h(
      'div',
      'part actions',
      button(shortfall ? 'Download it anyway' : 'Download the proof', () =>
        download(`leaf-${index}.proof`, text, 'application/octet-stream'),
      ),
    ),
  );
}
