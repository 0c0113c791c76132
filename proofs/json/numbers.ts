/** A literal of up to this many characters, with no exponent, always equals its RFC 8785 form in value. */
export const MAX_SHORT_LITERAL = 15;

/** Any double can be written out in full with this many significant digits. */
const MAX_DIGITS = 767;
const LITERAL = /^-?(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const bits = new DataView(new ArrayBuffer(8));

/**
 * Whether a JSON number literal carries no more information than the double that it parses to. A record's hash covers
 * only the double, so it would miss an edit to any further digits.
 *
 * The literal must equal its RFC 8785 form in value. Within ±2^53 it may also be the double correctly rounded to the
 * digits shown, as `%.17g` prints it.
 */
export function isFaithfulNumber(literal: string): boolean {
  const value = Number(literal);
  if (!Number.isFinite(value)) return false;
  const canonical = String(value);
  if (canonical === literal) return true;
  const shown = parseLiteral(literal);
  if (!shown) return false;
  // Two decimals with the same digits and the same double cannot be a power of ten apart.
  if (shown.significant === parseLiteral(canonical)!.significant) return true;
  if (value === 0 || Math.abs(value) > 2 ** 53 || shown.significant.length > MAX_DIGITS) return false;
  // Only zeros are cut off here, which bounds the size of the arithmetic.
  const digits = shown.digits.slice(0, MAX_DIGITS);
  return roundsTo(Math.abs(value), BigInt(digits), shown.places - (shown.digits.length - digits.length));
}

/** The literal's magnitude is `digits` / 10^`places`. `significant` is `digits` without the zeros at its end. */
function parseLiteral(literal: string): { digits: string; significant: string; places: number } | undefined {
  const [, whole, fraction = '', exponent = '0'] = LITERAL.exec(literal) ?? [];
  if (whole === undefined) return undefined;
  const digits = (whole + fraction).replace(/^0+/, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return { digits, significant: digits.slice(0, end), places: fraction.length - Number(exponent) };
}

/** Whether `value` × 10^`places` is within a half of `digits`. Printers round a tie either way, so both pass. */
function roundsTo(value: number, digits: bigint, places: number): boolean {
  bits.setFloat64(0, value);
  const exponent = bits.getUint16(0) >> 4;
  const mantissa = BigInt.asUintN(52, bits.getBigUint64(0)) + (exponent > 0 ? 1n << 52n : 0n);
  // By IEEE 754, value = 2 × mantissa / scale. The factor of 2 keeps the scale whole up to 2^53.
  const scale = 1n << BigInt(1076 - Math.max(exponent, 1));
  const twiceError = 2n * (2n * mantissa * 10n ** BigInt(places) - digits * scale);
  return -scale <= twiceError && twiceError <= scale;
}
