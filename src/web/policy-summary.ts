import type { Policy } from '../../proofs/tlog/policy.js';
import { describeQuorum } from '../view/basis.js';
import { facts, note, type Fact } from '../view/components.js';
import { h, type Child } from '../view/markup.js';

/** Shows the logs, witnesses and quorum that were parsed from the policy, so that the user can check them. */
export function policySummary(policy: Policy): Child {
  const party = (name: string, url = 'no address'): Child => [h('bdi', '', name), ' ', h('span', 'quiet', url)];
  const isBlocked = ({ url }: { url?: string }): boolean => location.protocol === 'https:' && /^http:/i.test(url ?? '');
  return [
    facts([
      ...policy.logs.map(({ key, url }): Fact => ['Log', party(key.name, url)]),
      ...policy.witnesses.map(({ name, url }): Fact => ['Witness', party(name, url)]),
      ['Quorum', describeQuorum(policy)],
    ]),
    [...policy.logs, ...policy.witnesses].some(isBlocked) &&
      note('A browser may not let this page reach an http:// address. The offline copy can.'),
  ];
}
