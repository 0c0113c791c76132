import { badRequest } from '../../service/http/problem.js';
import type { Encoding } from './encodings.js';
import { MAX_JSON_DEPTH, MAX_JSON_VALUES, tooLarge } from './limits.js';

const [QUOTE, COMMA, MINUS, ZERO, NINE, BACKSLASH] = [0x22, 0x2c, 0x2d, 0x30, 0x39, 0x5c];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];
const NUMBER = /[\d.eE+-]+/y;
const LONG_INTEGER = /^-?[1-9]\d{15,19}$/;
/** Quoting an integer takes about as much memory as this many further values. */
const QUOTING_COST = 4;

/**
 * The project's strict parser does not serve here. It refuses 64-bit numbers, which OTLP allows, and half a surrogate
 * pair, which an SDK leaves when it cuts a long value. An exporter drops the whole of a batch that is refused.
 */
export const json: Encoding = {
  type: 'application/json',
  decodeRequest(body) {
    const text = quoteLongIntegers(new TextDecoder().decode(body));
    try {
      return JSON.parse(text) as unknown;
    } catch {
      // The parser's message would quote the body.
      throw badRequest('the body is not JSON');
    }
  },
  decodeItem: (item) => item,
  encodeAnswer: (signal, { rejected, message }) =>
    JSON.stringify(rejected ? { partialSuccess: { [signal.rejected]: String(rejected), errorMessage: message } } : {}),
  encodeStatus: (message) => JSON.stringify({ message }),
};

/** Turns each integer that a double might round into a string, and checks the limits before anything is built. */
function quoteLongIntegers(text: string): string {
  let [quoted, copied, depth, values] = ['', 0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === CLOSE_BRACE || code === CLOSE_BRACKET) depth--;
    else if (code === COMMA || code === OPEN_BRACE || code === OPEN_BRACKET) {
      if (++values > MAX_JSON_VALUES) throw tooLarge(`${MAX_JSON_VALUES} values`);
      if (code !== COMMA && ++depth > MAX_JSON_DEPTH) throw badRequest(`the body nests deeper than ${MAX_JSON_DEPTH}`);
    } else if (code === MINUS || (code >= ZERO && code <= NINE)) {
      NUMBER.lastIndex = at;
      const [literal] = NUMBER.exec(text)!;
      if (LONG_INTEGER.test(literal)) {
        quoted += `${text.slice(copied, at)}"${literal}"`;
        copied = at + literal.length;
        values += QUOTING_COST;
      }
      at += literal.length - 1;
    }
  }
  return quoted + text.slice(copied);
}

function closingQuote(text: string, opening: number): number {
  let at = opening + 1;
  for (let code; at < text.length && (code = text.charCodeAt(at)) !== QUOTE; at++) if (code === BACKSLASH) at++;
  return at;
}
