import { messageOf, quote } from '../../../proofs/errors.js';
import { countWithNoun, formatCount } from '../../../proofs/report/words.js';
import { formatTime } from '../../../proofs/time.js';
import { readTime } from '../../time/typed-time.js';
import { code, note, sentence, table } from '../../view/components.js';
import { h, type Child } from '../../view/markup.js';
import { banner } from '../../view/verdict.js';
import { button, create, fill } from '../dom.js';
import { asCount } from '../fields.js';
import type { AnchorList, NoAnchors } from '../jobs/anchors.js';
import type { ServerTimes } from '../jobs/timeline.js';
import { trustBanner } from './trust-banner.js';

const ROWS = 10;

const SCOPE =
  'Each anchor links to the one before, and the last is in that checkpoint. ' +
  'Not checked: whether there are later ones. Only Verify asks the witnesses that.';

export function anchorsView(list: AnchorList | NoAnchors, showProof: (hash: string) => void): Child {
  const card = (...children: Child[]): Child =>
    h('article', { class: 'card report', 'aria-label': 'Anchors' }, children);
  if (!('proof' in list))
    return card(banner('plain', 'Only shown', 'This server shows no anchor of that chain', h('p', '', explain(list))));
  const { anchors, proof, times } = list;
  const title = `${countWithNoun(list.count, 'anchor')}, up to record ${formatCount(anchors.at(-1)!.length)}`;
  return card(
    trustBanner(title, proof.trust, { more: h('p', '', SCOPE) }),
    h('div', 'part', pagedTable(list, showProof), times && note(describeTimes(times))),
  );
}

function explain({ foundAt, nearName }: NoAnchors): string {
  if (foundAt)
    return `The log shows some, so this witness is behind. Try again later, or give ${foundAt} as the server.`;
  if (nearName) return `Capitals count in a name, and it shows some of ${quote(nearName)}. If you mean that, give it.`;
  return (
    'That is its word, and was not checked. Look at the spelling of the tenant and the chain. If the chain is new, ' +
    'use “Show the checkpoint” to see whether a witness is behind.'
  );
}

/** Shows a few anchors at a time, the latest first. The table is one tab stop, within which the arrow keys move. */
function pagedTable(list: AnchorList, showProof: (hash: string) => void): Child {
  const { anchors, times } = list;
  const last = anchors.length - 1;
  const numberOf = (at: number): string => formatCount(list.count - last + at);
  const [body, status] = [create('div', 'anchor-list'), create('p', { class: 'note', role: 'status' })];
  const clock = times ? [times.isLogsClock ? 'By the log’s clock' : 'By this server’s clock'] : [];
  let current = last;

  function show(wanted: number, message = ''): void {
    current = Math.max(0, Math.min(last, wanted));
    const top = last - Math.floor((last - current) / ROWS) * ROWS;
    const shown = Array.from({ length: Math.min(ROWS, top + 1) }, (_, row) => top - row);
    const rows = shown.map((at) => {
      const { length, hash } = anchors[at]!;
      const time = times?.byLength.get(length);
      const label = `Draw the proof of anchor ${numberOf(at)}`;
      const attributes = { class: 'small', 'aria-label': label, tabindex: at === current ? 0 : -1 };
      return [
        numberOf(at),
        formatCount(length),
        ...clock.map(() => (time === undefined ? '–' : formatTime(time))),
        code(`${hash.slice(0, 12)}…`),
        button('Draw', () => showProof(hash), attributes),
      ];
    });
    fill(body, table(['Anchor', 'Records', ...clock, 'Leaf hash', 'Proof'], rows));
    if (message) body.querySelector('[tabindex="0"]')!.closest('tr')!.ariaCurrent = 'true';
    fill(status, `Anchors ${numberOf(top)} to ${numberOf(shown.at(-1)!)} of ${formatCount(list.count)}. ${message}`);
  }

  body.addEventListener('keydown', (event) => {
    const move = { ArrowUp: 1, ArrowDown: -1, PageUp: ROWS, PageDown: -ROWS, Home: last, End: -last }[event.key];
    if (move === undefined) return;
    event.preventDefault();
    show(current + move);
    body.querySelector<HTMLElement>('[tabindex="0"]')!.focus();
  });
  show(last);
  if (anchors.length <= ROWS) return body;

  const target = create('input', { id: 'jump', type: 'text', placeholder: '1,200 or 2026-09-30' });
  const jump = create(
    'form',
    'paging',
    button('Newer', () => show(current + ROWS)),
    button('Older', () => show(current - ROWS)),
    h('div', '', h('label', { for: 'jump' }, 'Record or date'), target),
    h('button', { type: 'submit' }, 'Go'),
  );
  jump.addEventListener('submit', (event) => {
    event.preventDefault();
    try {
      const { at, message } = findAnchor(list, target.value.trim());
      show(at, `Anchor ${numberOf(at)} ${message}.`);
    } catch (error) {
      fill(status, h('span', 'complaint', sentence(messageOf(error))));
    }
  });
  return [jump, status, body];
}

/** Finds the first anchor that covers a record, or the first that was taken at or after a time. */
function findAnchor({ anchors, after, times }: AnchorList, typed: string): { at: number; message: string } {
  const isRecord = /^[\d,\s]*$/.test(typed);
  const wanted = isRecord ? asCount(typed) : readTime(typed);
  if (!isRecord && !times) throw new Error('this server gives no times, so give the number of a record');
  const valueOf = (length: number): number => (isRecord ? length : (times!.byLength.get(length) ?? 0));
  const at = anchors.findIndex(({ length }) => valueOf(length) >= wanted);
  const what = isRecord ? `covers record ${formatCount(wanted)}` : `was taken at or after ${formatTime(wanted)}`;
  if (at < 0) throw new Error(`no anchor ${what}`);
  if (at === 0 && after > 0 && (!isRecord || wanted <= after))
    throw new Error(
      `only the last ${countWithNoun(anchors.length, 'anchor')} are listed here. "anchorlog history" lists all`,
    );
  return { at, message: `is the first that ${what}` };
}

function describeTimes({ isLogsClock }: ServerTimes): string {
  const whose = isLogsClock
    ? 'The times are the log’s own word on when it took each anchor. They are no witness’s, and were not checked.'
    : 'The times are this server’s own word on when it took each anchor, and were not checked.';
  return `${whose} Verify shows by when a quorum had each.`;
}
