const LITERAL = /^(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** A JSON number whose value or spelling a double would lose, such as 12345678901234567890 or 2.0. */
export class ExactNumber {
  readonly literal: string;

  constructor(literal: string) {
    this.literal = literal;
  }

  /** A number that a double cannot hold becomes a string, since `JSON.stringify` would round it. */
  toJSON(): number | string {
    const exact = this.toString();
    return String(Number(exact)) === exact ? Number(exact) : exact;
  }

  /** The exact value, laid out as ECMAScript's Number::toString lays out the digits of a double. */
  toString(): string {
    const [, sign, whole, fraction = '', exponent = '0'] = LITERAL.exec(this.literal)!;
    const padded = (whole + fraction).replace(/^0+/, '');
    let end = padded.length;
    while (padded[end - 1] === '0') end--;
    if (end === 0) return '0';
    return sign + layOut(padded.slice(0, end), BigInt(exponent) + BigInt(padded.length - fraction.length));
  }
}

/** Writes 0.`digits` × 10^`power`. It adds at most 20 zeros, so a huge exponent costs nothing. */
function layOut(digits: string, power: bigint): string {
  if (power > 21n || power <= -6n) {
    const mantissa = digits.length === 1 ? digits : `${digits[0]}.${digits.slice(1)}`;
    return `${mantissa}e${power > 0n ? '+' : ''}${power - 1n}`;
  }
  const point = Number(power);
  if (point <= 0) return `0.${'0'.repeat(-point)}${digits}`;
  return point >= digits.length ? digits.padEnd(point, '0') : `${digits.slice(0, point)}.${digits.slice(point)}`;
}
