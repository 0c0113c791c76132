import t from 'tap';
import { linkNhe, nheChain, nheEntry } from '../../support/chains.js';
import { needsVectors, vectorJson } from '../../support/outside-vectors.js';
import { anchorsOf, failed, verifyAgainst, source, VERIFIED } from '../verdict/servers.js';
import { badAt, read, sound } from './reading.js';

const chain = nheChain(3);
const edited = (fields, index = 1) => chain.with(index, { ...chain[index], ...fields });

t.test("a second implementation's entries", needsVectors, async (t) => {
  const entries = vectorJson('formats.json')['nhe-1'];
  t.has(await read(entries), { ...sound(2), profile: 'nhe-1', chain: 'agent/β' });
  t.same(linkNhe(entries), entries, "the tests' own builder agrees");
});

t.test('the head is "entry_hash", and positions count from 1', async (t) => {
  const records = chain.map(({ entry_hash }) => ({ hash: entry_hash }));
  const sources = { a: source('a', anchorsOf([1, 3], { records, chain: 'nhe_1', profile: 'nhe-1' })) };
  const verify = (entries) => verifyAgainst(entries, sources, { chain: 'nhe_1' });
  const report = await verify(chain);
  t.has(report, { ...VERIFIED, covered: 3, profile: 'nhe-1' });
  t.match(report.not_checked.join('\n'), /content behind each "content_hash"/);
  t.has(await verify(chain.slice(0, 2)), failed('truncated', { divergence: { record: 3, after: 1, anchored: 3 } }));
  t.has(await verify(linkNhe(edited({ model: 'other' }))), failed('replaced', { divergence: { record: 3, after: 1 } }));
});

t.test('a chain moved to another subject fails', async (t) => {
  const moved = chain.map((entry) => ({ ...entry, subject_id: 'nhe_2' }));
  t.has(await read(chain, { chain: 'nhe_2' }), badAt('chain-mismatch', 1), 'as it is');
  t.has(await read(moved), badAt('genesis-mismatch', 1), 'renamed');
  t.has(await read(linkNhe(moved, chain[0].prev_hash)), badAt('genesis-mismatch', 1), 'renamed and hashed again');
  t.has(await read(linkNhe(chain, '0'.repeat(64))), badAt('genesis-mismatch', 1), 'with no subject in its genesis');
  t.has(await read(linkNhe(edited({ subject_id: 'nhe_2' }))), badAt('chain-mismatch', 2), 'from its second entry');
});

t.test('the hash sees each field, and tells null from text', async (t) => {
  for (const fields of [
    { request_id: 'req_' },
    { timestamp: chain[1].timestamp.replace('0Z', '1Z') },
    { provider: null },
    { provider: 'providerm', model: 'odel-1' },
    { content_hash: 'a'.repeat(64) },
    { token_count: null },
    { byte_count: 0 },
    { tokenizer_id: '' },
    { tokenizer_id: 'null' },
    { capture_mode: 'action' },
    { content_mode: 'full' },
  ]) {
    t.has(await read(edited(fields)), badAt('digest-mismatch', 2), JSON.stringify(fields));
    t.has(await read(linkNhe(edited(fields))), sound(3));
  }
});

t.test('entries removed, reordered or hashed again', async (t) => {
  t.has(await read(chain.slice(1)), { ...badAt('sequence-mismatch', 1), first_record: 2, records: 2 });
  t.has(await read([chain[0], chain[2], chain[1]]), badAt('sequence-mismatch', 2));
  t.has(await read(chain.with(1, linkNhe(edited({ model: 'x' }))[1])), badAt('link-mismatch', 3));
});

t.test('what the hash cannot see fails as schema', async (t) => {
  for (const fields of [
    ...Object.keys(chain[0]).map((field) => ({ [field]: undefined })),
    { entry_index: '1' },
    { byte_count: '9' },
    { byte_count: null },
    { token_count: -1 },
    { token_count: 2.5 },
    { request_id: 1 },
    { model: ['model-1'] },
    { note: 'approved' },
    { ['__proto__']: 1 },
    { capture_mode: 'other' },
    { content_mode: 'none' },
    { entry_hash: chain[1].entry_hash.toUpperCase() },
    ...['01-01T00:00:02.000Z', '01-01T00:00:02.000000000+00:00', '02-30T00:00:02.000000000Z'].map((rest) => ({
      timestamp: `2026-${rest}`,
    })),
  ]) {
    t.has(await read(edited(fields)), badAt('schema', 2), String(Object.entries(fields)));
  }
  t.has(await read(linkNhe([nheEntry(0, { content_mode: 'none', content_hash: '0'.repeat(64) })])), sound(1));
});
