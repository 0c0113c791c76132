import { hash } from 'node:crypto';
import { AAT_GENESIS, aatDigest } from '../../dist/proofs/profiles/aat.js';

// The README's sample chain, and its rebuilt twin.

const AGENT = { type: 'agent', id: 'agt_support' };
const REVIEWER = { type: 'human', id: 'usr_1042' };

const STEPS = [
  ['task.started', AGENT, 'open', 'ticket/881', 'allow', 'accepted'],
  ['action.requested', AGENT, 'read', 'order/5531', 'allow', 'requested'],
  ['action.completed', AGENT, 'read', 'order/5531', 'allow', 'completed'],
  ['action.requested', AGENT, 'refund', 'order/5531', 'review', 'requested'],
  ['approval.resolved', REVIEWER, 'refund', 'order/5531', 'allow', 'accepted'],
  ['action.completed', AGENT, 'refund', 'order/5531', 'allow', 'completed'],
  ['action.denied', AGENT, 'export', 'customers/all', 'deny', 'denied'],
  ['action.requested', AGENT, 'send', 'message/881', 'allow', 'requested'],
  ['action.completed', AGENT, 'send', 'message/881', 'allow', 'completed'],
  ['action.requested', AGENT, 'delete', 'attachment/77', 'allow', 'requested'],
  ['action.failed', AGENT, 'delete', 'attachment/77', 'allow', 'failed'],
  ['task.completed', AGENT, 'close', 'ticket/881', 'allow', 'completed'],
];

function chain(steps) {
  let previous = AAT_GENESIS;
  const lines = steps.map(([event, actor, verb, resource, decision, state], index) => {
    const digest = `sha512:${hash('sha512', `${verb} ${resource}`)}`;
    const record = {
      chain_id: 'ach_sample',
      sequence: index + 1,
      recorded_at: new Date(Date.UTC(2026, 8, 21, 9, 30, 7 * index)).toISOString(),
      event_type: event,
      actor,
      on_behalf_of: { type: 'organization', id: 'org_shop' },
      task_id: 'task_881',
      action: { verb, resource, parameters_digest: digest },
      authority: { policy_id: 'policy.support', policy_version: '4', decision },
      ...(actor === REVIEWER && {
        approval: { approval_id: 'apr_17', decision: 'approved', parameters_digest: digest },
      }),
      outcome: { state },
      schema_version: 'aat-ref-1',
      previous_hash: previous,
    };
    previous = Buffer.from(aatDigest(record)).toString('hex');
    return `${JSON.stringify({ ...record, hash: previous })}\n`;
  });
  return lines.join('');
}

export const SAMPLES = {
  'sample.jsonl': chain(STEPS),
  'sample-rebuilt.jsonl': chain(STEPS.map((step) => step.map((word) => (word === 'deny' ? 'allow' : word)))),
};
