import t from 'tap';
import { parseInstant } from '../../../dist/proofs/time.js';
import { aatChain, aatRecord, linkAat, linkNhe, nheEntry } from '../../support/chains.js';
import { found, read } from '../profiles/reading.js';
import { anchorsOf, claiming, verifyAgainst, source, VERIFIED } from './servers.js';

const chainOf = (fields) => linkAat(fields.map((one, index) => aatRecord(index + 1, one)));
const findingsOf = async (...fields) => found(await read(chainOf(fields)));

const approved = (forAction, forApproval, approval_id = 'apr_1') => ({
  action: { verb: 'pay', parameters_digest: forAction },
  approval: { approval_id, parameters_digest: forApproval },
});
const step = (state, resource = 'a', task_id = 'task_1') => ({
  task_id,
  action: { verb: 'pay', resource },
  outcome: { state },
});
const at = (time) => ({ recorded_at: `2026-01-01T${time}` });

t.test('findings leave the verdict alone', async (t) => {
  const records = chainOf([approved('x', 'y'), { on_behalf_of: null }, step('requested'), at('00:00:00Z')]);
  const report = await verifyAgainst(records, {
    a: source('a', [{ ...anchorsOf([4], { records })[0], time: Date.UTC(2026, 0, 2) / 1000 }]),
  });
  t.has(report, VERIFIED);
  t.same(found(report), ['approval-mismatch 1', 'no-principal 2', 'time-backwards 4', 'no-outcome 3']);
});

t.test('an approval for other parameters', async (t) => {
  t.same(await findingsOf(approved('x', 'x'), approved('x', 'x'), approved('y', 'y', 'apr_2'), { approval: null }), []);
  for (const fields of [approved('x', 'X'), approved('x', undefined), approved(undefined, 'x'), approved(1, '1')]) {
    t.same(await findingsOf(fields), ['approval-mismatch 1']);
  }
  const long = 'x'.repeat(300);
  t.same(await findingsOf(approved(long, long), approved(`${long}1`, `${long}2`)), ['approval-mismatch 2']);
  t.same(await findingsOf(approved('x', 'x'), approved('y', 'y')), ['approval-mismatch 2'], 'one that is used again');
});

t.test('an agent with no principal', async (t) => {
  const alone = { on_behalf_of: undefined };
  t.same(await findingsOf({}, alone, { ...alone, actor: { type: 'human' } }), ['no-principal 2']);
});

t.test('a request with no outcome', async (t) => {
  const request = step('requested');
  for (const state of ['completed', 'failed', 'denied']) t.same(await findingsOf(request, step(state)), [], state);
  for (const other of [step('accepted'), step('pending'), step(), step('completed', 'b'), step('failed', 'a', 't')]) {
    t.same(await findingsOf(request, other), ['no-outcome 1'], JSON.stringify(other));
  }
  t.same(await findingsOf(request, request, step('completed')), ['no-outcome 2']);
  t.same(await findingsOf(step('completed'), request), ['no-outcome 2']);
  t.same(await findingsOf({ ...request, outcome: 'requested' }), ['no-outcome 1']);
  const event_type = 'action.requested';
  t.same(await findingsOf({ ...step('pending'), event_type }, { ...step('denied', 'b'), event_type }), [
    'no-outcome 1',
  ]);
  t.same(await findingsOf(step('proposed')), []);
});

t.test('10,000 open requests and approvals are remembered', async (t) => {
  const many = Array.from({ length: 10_001 }, (_, index) => ({
    ...approved('x', 'x', `apr_${index}`),
    ...step('requested', 'a', `task_${index}`),
    action: { verb: 'pay', resource: 'a', parameters_digest: 'x' },
  }));
  const report = await read(chainOf([...many, approved('y', 'y', 'apr_1'), approved('y', 'y', 'apr_0')]));
  t.same(found(report).slice(0, 3), ['no-outcome 1', 'approval-mismatch 10002', 'no-outcome 2']);
  t.match(report.findings[0].message, /when 10000 others were open/);
  t.match(report.findings.slice(26), [{ code: 'no-outcome', message: /^9976 more/ }]);
  t.equal(report.findings.length, 27);
});

t.test('25 findings of a kind are listed', async (t) => {
  const listed = async (length) => found(await read(aatChain(length, { on_behalf_of: null }))).slice(24);
  t.same(await listed(25), ['no-principal 25']);
  t.same(await listed(26), ['no-principal 25', 'no-principal more']);
});

t.test('time running backwards', async (t) => {
  t.same(await findingsOf(at('10:00:00Z'), at('10:00:00.000Z'), at('09:30:00-01:00'), at('10:30:00.5z')), []);
  t.same(await findingsOf(at('10:00:00Z'), at('10:30:00+01:00'), at('09:40:00Z')), ['time-backwards 2']);
  const entries = [2, 1].map((last, index) => nheEntry(index, { timestamp: `2026-01-01T00:00:00.99999999${last}Z` }));
  t.same(found(await read(linkNhe(entries))), ['time-backwards 2'], 'by a nanosecond');

  const report = await read(chainOf([at('10:00:00Z'), at('11:00:00'), { recorded_at: 5 }, at('09:00:00Z')]));
  t.same(found(report), ['unreadable-time 2', 'unreadable-time 3', 'time-backwards 4']);
  t.match(report.not_checked.join('\n'), /The times of 2 of the records/);
});

t.test('only times that a calendar has are read', async (t) => {
  t.same(parseInstant('2024-02-29 01:00:01.25+01:00'), { seconds: Date.UTC(2024, 1, 29) / 1000 + 1, fraction: 0.25 });
  t.equal(parseInstant('2016-12-31T23:59:60Z').seconds, Date.UTC(2017, 0) / 1000);
  for (const date of ['2026-02-29', '2026-04-31', '2026-01-32', '2026-01-00', '2026-13-01', '2026-00-10']) {
    t.equal(parseInstant(`${date}T00:00:00Z`), undefined, date);
  }
  for (const time of ['24:00:00Z', '00:60:00Z', '00:00:61Z', '00:00:00+24:00', '00:00:00+00:60', '00:00:00Z\n']) {
    t.equal(parseInstant(`2026-01-01T${time}`), undefined, time);
  }
});

t.test('a time after the witnessing, beyond what clocks differ by', async (t) => {
  const records = chainOf([claiming(600), claiming(601), claiming(601)]);
  const report = await verifyAgainst(records, { a: source('a', anchorsOf([3], { records })) });
  t.has(report, VERIFIED);
  t.same(found(report), ['time-after-witnessing 2', 'time-after-witnessing 3']);
});

t.test('a recorder or the log that admits to lost records', async (t) => {
  const failure = (outcome) => ({ event_type: 'recording.failed', outcome: { state: 'failed', ...outcome } });
  for (const fields of [
    failure({ reason: 'lost' }),
    failure({ reason: 'file-error', lost: true }),
    failure({ reason: 'torn-record' }),
    { event_type: 'store.restored', details: { lost: [{ chain: '_events' }] } },
  ]) {
    t.same(await findingsOf({}, fields), ['records-lost 2'], JSON.stringify(fields));
  }
  t.same(await findingsOf(failure({ reason: 'unreachable' }), { outcome: { reason: 'lost' } }), []);
});
