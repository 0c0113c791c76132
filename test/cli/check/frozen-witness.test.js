// A witness that takes connections and never answers. Requests are counted, since a test of elapsed time would be flaky.
import t from 'tap';
import { anchorRecords, chainOf, fileOf, folderOf, reportOf } from '../../support/cli.js';
import { mockServer, ORIGIN, policyText, startStack } from '../../support/servers.js';

const stack = await startStack(t, { witnesses: [{ name: 'a' }, { name: 'b' }] });
const chains = { one: chainOf('one', 2), two: chainOf('two', 2) };
await Promise.all(Object.values(chains).map((records) => anchorRecords(stack, records)));
const COMMANDS = [
  ['verify', fileOf(chains.one), '--chain', 'one'],
  ['audit', folderOf(chains)],
  ['history', 'one'],
];

/** Runs each command with "b" frozen, and gives its report with the number of `requests` that "b" got. */
function withFrozen(t, quorum, timeout) {
  const running = COMMANDS.map(async (args) => {
    let requests = 0;
    const frozen = { ...stack.witnesses[1], url: await mockServer(t, () => void requests++) };
    const policy = fileOf(policyText(stack.log, [stack.witnesses[0], frozen], quorum));
    const report = await reportOf(stack, ...args, '--policy', policy, '--timeout', timeout);
    return { ...report, command: args[0], requests };
  });
  return Promise.all(running);
}

t.test('one that is needed gets a single time-out', async (t) => {
  for (const { command, code, reason, answered, silent, requests } of await withFrozen(t, 'b', 3)) {
    t.same([code, reason, answered, silent, requests], [3, 'no-answer', [ORIGIN, 'a'], ['b'], 1], command);
  }
});

t.test('one that is not needed is left behind', async (t) => {
  // A command that waited for the hour, or could not exit before it was over, would never get here.
  const reports = await withFrozen(t, 'a', 3600);
  for (const { command, code, answered, silent, requests } of reports) {
    t.same([code, answered, silent, requests], [0, [ORIGIN, 'a'], ['b'], 1], command);
  }
  t.match(reports[0].not_checked.join('\n'), /What b knows: .*the others were enough/);
});
