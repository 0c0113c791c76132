import { byId, fill } from './dom.js';
import { startExplore } from './explore/tab.js';
import { PolicyPanel } from './policy-panel.js';
import { describeProvenance } from './provenance.js';
import { startSample } from './sample.js';
import { prepareWorkers } from './task.js';
import { startVerify } from './verify/tab.js';

const TABS = ['verify', 'sample', 'explore'];

export function startPage(): void {
  prepareWorkers(document.currentScript!.textContent);
  const policy = new PolicyPanel();
  startVerify(policy);
  startExplore(policy);
  const openSample = startSample();

  const showProvenance = (): void => {
    const { advice, isWarning } = describeProvenance(policy.parsed);
    fill(byId('provenance-text'), advice);
    byId('provenance').classList.toggle('warning', isWarning);
  };
  policy.onChange(showProvenance);
  showProvenance();
  const offlineCopy = byId<HTMLAnchorElement>('offline-copy');
  offlineCopy.href = location.href.split('#')[0]!;
  offlineCopy.hidden = location.protocol === 'file:';

  // Open every folded part of a report for printing, and fold it again afterwards.
  addEventListener('beforeprint', () => {
    const folded = document.querySelectorAll<HTMLDetailsElement>('.report details:not([open])');
    for (const one of folded) {
      one.open = true;
      // Some lists are drawn on `toggle`, which the browser itself would send only after printing.
      one.dispatchEvent(new Event('toggle'));
    }
    addEventListener('afterprint', () => folded.forEach((one) => (one.open = false)), { once: true });
  });

  // The URL chooses a tab and nothing else. A link must not be able to choose what is verified, or whom to trust.
  const showTab = (): void => {
    const current = TABS.find((tab) => `#${tab}` === location.hash) ?? 'verify';
    for (const tab of TABS) {
      byId(`${tab}-tab`).hidden = tab !== current;
      byId(`${tab}-link`).ariaCurrent = tab === current ? 'page' : null;
    }
    if (current === 'sample') openSample();
    else byId(`${current}-policy`).append(policy.element);
  };
  addEventListener('hashchange', showTab);
  showTab();
}
