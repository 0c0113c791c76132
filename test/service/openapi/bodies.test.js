import t from 'tap';
import { parseStrictJson } from '../../../dist/proofs/json/strict.js';
import { nheRules } from '../../../dist/proofs/profiles/nhe.js';
import { anchorSchema, parseEntries, tokenSchema } from '../../../dist/src/log/http/bodies.js';
import { entryJob } from '../../../dist/src/log/sequence/entry-job.js';
import { describeLog } from '../../../dist/src/log/http/openapi.js';
import { redactSchema } from '../../../dist/src/records/http/content-routes.js';
import { hostedAat } from '../../../dist/src/records/link/aat.js';
import { hostedNhe } from '../../../dist/src/records/link/nhe.js';
import { hostedOperations } from '../../../dist/src/records/http/operations.js';
import { DEFAULT_SETTINGS, parseSettingsChange } from '../../../dist/src/records/settings.js';
import { MAX_ITEMS } from '../../../dist/src/service/http/request.js';
import { entry, event } from '../../support/hosted.js';
import { anchor, headOf, range } from '../../support/log-harness.js';
import { Contract } from './contract.js';

// The description of each body is held to the code that checks it, by putting each of these values in each place.

const contract = new Contract(describeLog({}, hostedOperations));
const LENGTHS = [1, 32, 33, 38, 40, 41, 63, 64, 65, 100, 101, 128, 130, 200, 201, 256, 257, 1000, 1001];
const VALUES = [
  ...[undefined, null, true, -1, 0, 1, 1.5, 2 ** 32, 2 ** 53 - 1, 2 ** 53, {}, [], [[]]],
  ...['', ' ', '.', '..', '.a', '-a', '_a', 'a.b', 'a..b', 'a b', 'a/b', 'A', 'é', 'a\n', 'a\x7f', 'a\x85', 'hash'],
  ...['AA==', 'AB==', 'AAA=', 'AAB=', 'AA', '-_-_', 'A'.repeat(64), 'action', 'read', 'completed', 'hash-only'],
  ...['2026-01-02T03:04:05Z', '2026-01-02t03:04:05.5+01:00', '2026-01-02T03:04:05.000000000Z', '2026-01-02'],
  ...LENGTHS.map((length) => 'a'.repeat(length)),
];

/** Each `[path, body]` that differs from the sound one in one place, or by one further field. */
function variants(sound, path = '') {
  const own = VALUES.map((value) => [path, value]);
  if (typeof sound !== 'object' || sound === null) return own;
  const isList = Array.isArray(sound);
  const lists = isList ? [8, 9, 32, 33, 100, 101, 1000, 1001].map((n) => [path, range(n, () => sound[0])]) : [];
  const inner = (isList ? [0] : [...Object.keys(sound), 'further']).flatMap((key) =>
    variants(sound[key], `${path}/${key}`).map(([at, value]) => [at, isList ? [value] : { ...sound, [key]: value }]),
  );
  return [...own, ...lists, ...inner];
}

function succeeds(check, body) {
  try {
    return Boolean(check(body));
  } catch (error) {
    if (error.code === undefined) throw error;
    return false;
  }
}

/** The places where the description takes what `check` refuses, and those where it refuses what `check` takes. */
function differences(schema, sound, check) {
  const [laxer, stricter] = [new Set(), new Set()];
  for (const [path, variant] of [['sound', sound], ...variants(sound)]) {
    const body = JSON.parse(JSON.stringify(variant) ?? 'null');
    const [isDescribed, isTaken] = [contract.faults(schema, body).length === 0, succeeds(check, body)];
    if (isDescribed !== isTaken || (path === 'sound' && !isTaken)) (isDescribed ? laxer : stricter).add(path);
  }
  return { laxer: [...laxer], stricter: [...stricter] };
}
const NONE = { laxer: [], stricter: [] };
const parsing = (schema) => (body) => schema.safeParse(body).success;

t.test('anchors and entries', async (t) => {
  const sound = anchor('orders', 2, { after: { length: 1, head: headOf(1) } });
  t.strictSame(differences('Anchor', sound, parsing(anchorSchema)), NONE);

  const { schema } = contract.operation('addEntries').requestBody.content['application/json'];
  const asRead = (body) => parseStrictJson(JSON.stringify(body), 'it', { items: MAX_ITEMS, values: Infinity });
  const check = (body) => entryJob(parseEntries(asRead(body)));
  t.strictSame(differences(schema, ['AAAA'], check), NONE);
  for (const [body, isTaken] of [
    [[Buffer.alloc(65_535).toString('base64')], true],
    [[Buffer.alloc(65_536).toString('base64')], false],
    [range(10_000, () => 'AAAA'), true],
    [range(10_001, () => 'AAAA'), false],
  ]) {
    t.strictSame([contract.faults(schema, body).length === 0, succeeds(check, body)], [isTaken, isTaken]);
  }
});

t.test('tokens, settings and redactions', async (t) => {
  const time = '2026-01-02T03:04:05Z';
  const limits = { expires_at: time, chains: ['c'], records_from: time, records_until: time, purpose: 'audit' };
  const token = { tenant: 'acme', scopes: ['read'], ...limits };
  t.strictSame(differences('TokenRequest', token, parsing(tokenSchema)), NONE);

  const protected_fields = [{ path: 'action.parameters', retention_seconds: 1 }];
  const settings = { event_types: ['own'], protected_fields, content_retention_seconds: 1 };
  t.strictSame(differences('SettingsChange', settings, parseSettingsChange), NONE);
  t.strictSame(differences('RedactRequest', { reason: 'asked', field: 'a' }, parsing(redactSchema)), NONE);
});

t.test('records', async (t) => {
  const place = { tenant: 'acme', chain: 'c', position: 1, now: 0, settings: DEFAULT_SETTINGS };
  const linking = (profile) => (body) => body?.constructor === Object && profile.link(body, place);

  // No schema knows a tenant's vocabulary, the chain that the URL names, or what a hash should be.
  t.strictSame(differences('NewAatRecord', event(), linking(hostedAat)), { ...NONE, laxer: ['/event_type'] });
  const { record } = hostedAat.link(event(), place);
  t.strictSame(differences('NewAatRecord', record, linking(hostedAat)).stricter, []);

  const model = { provider: 'p', model: 'm', token_count: 1, tokenizer_id: 't' };
  for (const content of [{ content: 'a' }, { content_base64: 'AA==' }])
    t.strictSame(differences('NewNheEntry', entry({ ...model, ...content }), linking(hostedNhe)), NONE);
  const salted = entry({ content: 'a', content_salt: 'a'.repeat(32) });
  t.strictSame(differences('NewNheEntry', salted, linking(hostedNhe)), { ...NONE, laxer: ['/content_salt'] });

  // A verifier takes any text as a subject, and the log only the name of a chain.
  const linked = hostedNhe.link(entry({ ...model, content: 'a' }), place).record;
  const hasForm = (body) => body?.constructor === Object && !nheRules.schemaProblem(body);
  t.strictSame(differences('NheEntry', linked, hasForm), { ...NONE, stricter: ['/subject_id'] });
});

t.test('the comparison can fail', async (t) => {
  const check = (body) => parsing(anchorSchema)(body) && body.length < 2 ** 32;
  t.strictSame(differences('Anchor', anchor('orders', 1), check), { ...NONE, laxer: ['/length'] });
});
