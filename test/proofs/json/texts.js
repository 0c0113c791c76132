import fc from 'fast-check';

// JSON as text, since no value can hold a duplicate key or a choice of escapes.

const KEYS = ['a', '\\u0061', 'b', '', '__proto__', 'toJSON', 'constructor', 'hash', '0', '9', '10', '😀', '\uffff'];
const PARTS = [...'a:{}[], é😀\uffff\u2028\x7f', '\\"', '\\\\', '\\/', '\\n', '\\u003a', '\\u0022', '\\u0000'];
const LITERALS = ['0', '-0', '7', '1.50', '1E3', '1e-7', '1e21', '9007199254740991', 'true', 'false', 'null'];
const LARGE = ['9007199254740992', '9007199254740993', '-9007199254740993', '9007199254740993.0', '1e999', '-1e999'];
const HALVES = ['\\ud83d', '\\uDE00', '\\ud83d\\ude00', '\ud83d', '\ude00'];

const mostly = (usual, rare) => fc.oneof({ arbitrary: usual, weight: 25 }, rare);
const oneOf = (values) => fc.constantFrom(...values);
const content = fc.array(mostly(oneOf(PARTS), oneOf(HALVES)), { maxLength: 4 }).map((parts) => parts.join(''));
const quoted = (inner) => inner.map((text) => `"${text}"`);

/** Objects, of which some break a rule of strict JSON. `spaces` are what may stand between tokens. */
export function objectTexts(spaces = ['', '', '', ' ', '\t', '\r\n', '\n', '\r']) {
  const spaced = (inner) => fc.tuple(oneOf(spaces), inner, oneOf(spaces)).map((parts) => parts.join(''));
  const key = spaced(quoted(fc.oneof(oneOf(KEYS), content)));
  return fc.letrec((tie) => ({
    value: spaced(
      fc.oneof({ maxDepth: 3 }, quoted(content), mostly(oneOf(LITERALS), oneOf(LARGE)), tie('array'), tie('object')),
    ),
    array: fc.array(tie('value'), { maxLength: 3 }).map((items) => `[${items}]`),
    object: fc
      .array(fc.tuple(key, tie('value')), { maxLength: 4 })
      .map((members) => `{${members.map((member) => member.join(':'))}}`),
  })).object;
}

/** What a call gave or threw. */
export function outcomeOf(call) {
  try {
    return { value: call() };
  } catch (error) {
    return { ...error, type: error.constructor.name, message: error.message };
  }
}
