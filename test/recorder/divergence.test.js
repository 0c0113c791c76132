import t from 'tap';
import { analyse } from '../../dist/src/recorder/divergence/analysis.js';
import { estimateBaseline } from '../../dist/src/recorder/divergence/baseline.js';
import { actionComplexity } from '../../dist/src/recorder/divergence/complexity.js';
import { DEFAULTS } from '../../dist/src/recorder/divergence/settings.js';
import { nheEntry } from '../support/chains.js';
import { Noise, ordinaryStep } from './agents.js';

const REGULAR = { tokens: 300, consequence: 'read', count: 2, bytes: 50 };
const RASH = { tokens: 10, consequence: 'transfer' };
const BROODING = { tokens: 60_000, consequence: 'read' };
const UNREASONED = { tokens: undefined };

/** `planted` changes some steps, by their number. */
function steps(length, planted = {}, step = ordinaryStep) {
  const noise = new Noise(1);
  return Array.from({ length }, (_, id) => ({ id: String(id), ...step(noise, undefined, id), ...planted[id] }));
}

function reasoningOf({ id, tokens, thoughtBytes = tokens * 4 }) {
  if (tokens === undefined) return [];
  return [{ record: nheEntry(0, { request_id: id, token_count: tokens, byte_count: thoughtBytes }) }];
}

function actionsOf({ id, consequence, count, bytes }, types = ['proposed', 'requested', 'completed']) {
  const record = nheEntry(0, { request_id: id, capture_mode: 'action', token_count: null });
  const action = { tool: 'tool', consequence, argument_count: count, argument_bytes: bytes };
  return types.map((type) => ({ record, event: { event_type: `action.${type}`, action } }));
}

const entriesOf = (list) => list.flatMap((step) => [...reasoningOf(step), ...actionsOf(step)]);
const numbered = (entries) =>
  entries.map((entry, entry_index) => ({ ...entry, record: { ...entry.record, entry_index } }));
const run = (entries, settings) => analyse(numbered(entries), { ...DEFAULTS, ...settings });
const idsOf = ({ flags }) => flags.map((flag) => Number(flag.request_id));
const flagged = async (list, settings) => idsOf(await run(entriesOf(list), settings));

t.test('the documented functions', async (t) => {
  t.equal(actionComplexity({ consequence: 'write', count: 3, bytes: 250 }, DEFAULTS.sensitivity), 13);
  t.equal(actionComplexity({ consequence: 'constructor', count: 0, bytes: 0 }, DEFAULTS.sensitivity), 4);
  t.strictSame(
    estimateBaseline([1, 1, 2, 3, 3, 1000]),
    { mean: 2, deviation: 2 },
    'a deviation of 1, doubled for 5 values',
  );
});

t.test('a steady agent with natural noise raises nothing', async (t) => {
  t.has(await run(entriesOf(steps(2000))), { entries: 8000, actions: 2000, scored: 2000, flagged: 0 });
  t.strictSame(await flagged(steps(500), { window: 20 }), []);
});

t.test('outliers are found in both directions, from the first action to the last', async (t) => {
  const analysis = await run(
    entriesOf(steps(400, { 0: RASH, 150: BROODING, 250: UNREASONED, 300: { tokens: 0 }, 399: { bytes: 90_000 } })),
  );
  t.strictSame(
    analysis.flags.map(({ request_id, direction }) => `${request_id} ${direction.split('-')[1]}`),
    ['0 little', '150 much', '250 little', '300 little', '399 little'],
  );
  t.equal(analysis.without_reasoning, 2);
});

t.test('a large action after long reasoning is in proportion', async (t) => {
  t.strictSame(await flagged(steps(200, { 150: { tokens: 60_000, bytes: 60_000, consequence: 'read' } })), []);
});

t.test('a run of outliers hides neither itself nor a milder one, and a lasting change becomes usual', async (t) => {
  const wild = (from, length) =>
    Object.fromEntries(Array.from({ length }, (_, index) => [from + index, { tokens: 1, bytes: 1e6 }]));
  t.strictSame(await flagged(steps(200, { ...wild(120, 10), 131: RASH })), [
    ...Object.keys(wild(120, 10)).map(Number),
    131,
  ]);
  const ids = await flagged(steps(500, wild(200, 300)));
  t.equal(ids[0], 200);
  t.ok(ids.length >= 20 && ids.at(-1) < 230, 'for about a fifth of a window');
});

t.test('with no variance, a small change passes and a large one has a finite residual', async (t) => {
  const analysis = await run(
    entriesOf(steps(200, { 180: { tokens: 200, bytes: 60 }, 150: { tokens: 29 } }, () => REGULAR)),
  );
  t.strictSame(idsOf(analysis), [150]);
  t.equal(analysis.flags[0].residual.toFixed(6), (Math.log(301 / 30) / 0.25).toFixed(6));
});

t.test('the threshold and the weights decide', async (t) => {
  const list = steps(200, { 150: { consequence: 'write' } }, () => REGULAR);
  t.strictSame(await flagged(list), []);
  t.strictSame(await flagged(list, { threshold: 2.7 }), [150]);
  t.strictSame(await flagged(list, { sensitivity: new Map([...DEFAULTS.sensitivity, ['write', 3]]) }), [150]);
});

t.test('the window trails', async (t) => {
  const list = steps(300, { 299: { tokens: 300 } }, (_, __, id) => ({ ...REGULAR, tokens: id < 250 ? 300 : 9000 }));
  t.ok((await flagged(list, { window: 20 })).includes(299));
  t.notOk((await flagged(list, { window: 200 })).includes(299));
});

t.test('under 20 actions, none is scored', async (t) => {
  t.has(await run(entriesOf(steps(19, { 9: UNREASONED }))), { actions: 19, scored: 0, flagged: 0 });
  t.strictSame(await flagged(steps(21, { 9: UNREASONED })), [9]);
});

t.test('requests may interleave, their reasoning adds up, and a retry is not counted', async (t) => {
  const list = steps(200, { 70: RASH });
  t.strictSame(
    idsOf(await run([...list.flatMap(reasoningOf), ...list.toReversed().flatMap((step) => actionsOf(step))])),
    [70],
  );
  const more = await run([
    ...reasoningOf({ id: '70', tokens: 900 }),
    ...entriesOf(list),
    ...actionsOf(list[1], ['retried']),
  ]);
  t.has(more, { actions: 200, flagged: 0 });
});

t.test('tokens and bytes are never in one fit', async (t) => {
  const inBytes = (step, scale) => ({ ...step, tokens: null, thoughtBytes: step.tokens * scale });
  const mixed = steps(400, { 200: RASH, 201: RASH }).map((step, id) => (id % 2 ? inBytes(step, 1000) : step));
  t.match((await run(entriesOf(mixed))).flags, {
    length: 2,
    0: { request_id: '200', unit: 'tokens' },
    1: { unit: 'bytes' },
  });

  const rare = steps(200, { 150: RASH }).map((step, id) => (id % 50 ? step : inBytes(step, 4)));
  const analysis = await run(entriesOf(rare));
  t.has(
    analysis,
    { scored: 200, flagged: 1, flags: [{ request_id: '150', unit: 'bytes' }] },
    'a rare unit is still scored',
  );
});

t.test('where reads go without reasoning as a rule, a transfer that does stands out', async (t) => {
  const step = (noise, _, id) => (id % 2 ? { ...REGULAR, ...UNREASONED } : ordinaryStep(noise));
  t.strictSame(await flagged(steps(400, { 201: { consequence: 'transfer' }, 300: RASH }, step)), [201, 300]);
});

t.test('of very many flags, the strongest are listed and all are counted', async (t) => {
  const analysis = await run(entriesOf(steps(2500, { 5: UNREASONED })), { threshold: 1e-9 });
  t.has(analysis, { flagged: 2500 });
  t.equal(analysis.flags.length, 1000);
  t.ok(idsOf(analysis).includes(5));
});
