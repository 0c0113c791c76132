import type { Policy } from '../../proofs/tlog/policy.js';
import { facts, note, type Fact } from './components.js';
import { h, type Child } from './dom.js';

export function describeQuorum({ groups, quorum }: Policy): string {
  const describe = (name: string, isInner: boolean): string => {
    const group = groups.find((one) => one.name === name);
    if (!group) return name;
    const text = `${group.threshold} of ${group.members.map((member) => describe(member, true)).join(', ')}`;
    return isInner ? `(${text})` : text;
  };
  return quorum === 'none' ? 'none: nothing keeps the log from hiding an anchor' : describe(quorum, false);
}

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
