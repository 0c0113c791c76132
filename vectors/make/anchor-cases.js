import { hex, invalid, sha256, valid } from './cases.js';
import { ANCHORS } from './log.js';

function tag(name, tenant, chain) {
  const halves = [`anchorlog/tenant/v1\n${tenant}`, `anchorlog/chain/v1\n${tenant}/${chain}`];
  return valid(name, { tenant, chain }, { tag: halves.map((text) => hex(sha256(text)).slice(0, 32)).join('') });
}

const fieldsOf = ({ tag, profile, length, commitment, previous }) => ({
  tag: hex(tag),
  profile,
  length,
  commitment: hex(commitment),
  previous: hex(previous),
});
const first = fieldsOf(ANCHORS[0]);

/** The first anchor's leaf, spelled out in CBOR, with some of its parts changed. */
function leaf(changes) {
  const parts = {
    prefix: `ff${hex('anchor')}01`,
    array: '85',
    tag: `5820${first.tag}`,
    profile: `69${hex('aat-ref-1')}`,
    length: '02',
    commitment: `5820${first.commitment}`,
    previous: `5820${first.previous}`,
    ...changes,
  };
  return { leaf: Object.values(parts).join('') };
}
const malformed = (name, changes) => invalid(name, leaf(changes), /not a well-formed one/);

export const anchorCases = {
  tag: [
    tag('plain', 'acme', 'ach_1'),
    tag('the same chain of another tenant', 'globex', 'ach_1'),
    tag('a composed letter', 'acme', 'caf\u00e9/1'),
    tag('a decomposed letter, which is not normalised', 'acme', 'cafe\u0301/1'),
    tag('the longest names', 'a'.repeat(63), 'β'.repeat(128)),
    ...['', 'Acme', '-acme', 'a/b', 'a'.repeat(64)].map((tenant) =>
      invalid(`the tenant "${tenant}"`, { tenant, chain: 'ach_1' }, /a tenant is/),
    ),
    ...Object.entries({ empty: '', '".."': '..', 'two lines': 'a\nb', '257 bytes': `${'β'.repeat(128)}a` }).map(
      ([name, chain]) => invalid(`a chain name that is ${name}`, { tenant: 'acme', chain }, /a chain name is/),
    ),
  ],
  anchor: [
    valid("a chain's first", { ...leaf(), head: ANCHORS[0].head }, { anchor: first }),
    valid('its second', { leaf: hex(ANCHORS[2].leaf), head: ANCHORS[2].head }, { anchor: fieldsOf(ANCHORS[2]) }),
    valid('a length of 2^32', leaf({ length: '1b0000000100000000' }), { anchor: { ...first, length: 2 ** 32 } }),
    valid('the greatest length', leaf({ length: '1b001fffffffffffff' }), { anchor: { ...first, length: 2 ** 53 - 1 } }),
    valid('an opaque leaf', { leaf: hex('hello') }, { anchor: null }),
    valid('a later version, which is opaque', leaf({ prefix: `ff${hex('anchor')}02` }), { anchor: null }),
    invalid('another head', { ...leaf(), head: ANCHORS[2].head }, /another head/),
    malformed('a length of 0', { length: '00' }),
    malformed('a length of 2^53', { length: '1b0020000000000000' }),
    malformed('a length in a longer form', { length: '1802' }),
    malformed('a length as a float', { length: 'f94000' }),
    malformed('an array of indefinite length', { array: '9f', end: 'ff' }),
    malformed('a sixth field', { array: '86', end: '00' }),
    malformed('a trailing byte', { end: '00' }),
    malformed('a short tag', { tag: `581f${first.tag.slice(2)}` }),
    malformed('a profile in uppercase', { profile: `69${hex('AAT-REF-1')}` }),
  ],
};
