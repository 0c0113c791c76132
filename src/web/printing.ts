import { EXTRA } from '../view/markup.js';

/** Opens every folded part of a report for printing, and folds it again afterwards. */
export function unfoldForPrinting(): void {
  addEventListener('beforeprint', () => {
    const opened: HTMLDetailsElement[] = [];
    const closed = (): HTMLDetailsElement[] => [
      ...document.querySelectorAll<HTMLDetailsElement>(`.report details:not([open], .${EXTRA})`),
    ];
    // A fold may hold further ones, which exist only once it has been opened.
    for (let folds; (folds = closed()).length > 0;) {
      for (const fold of folds) {
        opened.push(Object.assign(fold, { open: true }));
        // A fold's body is drawn on `toggle`, which the browser itself would send only after printing.
        fold.dispatchEvent(new Event('toggle'));
      }
    }
    addEventListener('afterprint', () => opened.forEach((fold) => (fold.open = false)), { once: true });
  });
}
