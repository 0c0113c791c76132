import { byId, fill } from './dom.js';
import { startExplore } from './explore/tab.js';
import { PolicyPanel } from './policy-panel.js';
import { unfoldForPrinting } from './printing.js';
import { startProofTab } from './proof-tab.js';
import { describeProvenance } from './provenance.js';
import { startSample } from './sample.js';
import { prepareWorkers } from './task.js';
import { startVerify } from './verify/tab.js';

const TABS = ['verify', 'proof', 'sample', 'explore'];

export function startPage(): void {
  prepareWorkers(document.currentScript!.textContent);
  const policy = new PolicyPanel();
  startVerify(policy);
  startProofTab(policy);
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

  unfoldForPrinting();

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
