// Reads the spans and log records of a decoded request as plain JSON, which is the same for both encodings. No error
// quotes the request, since any part of it may be content.

import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import { badRequest } from '../../service/http/problem.js';
import type { Signal } from './encodings.js';
import { MAX_ITEMS, MAX_VALUE_DEPTH, tooLarge } from './limits.js';

export type Attributes = Partial<Record<string, unknown>>;

/** IDs are in lowercase hex. Times are nanoseconds since 1970, in decimal. Each is undefined if it is missing or 0. */
interface Item {
  traceId?: string;
  spanId?: string;
  attributes: Attributes;
}

export interface Span extends Item {
  parentSpanId?: string;
  name: string;
  kind: number;
  start?: string;
  end?: string;
  events: { time?: string; name: string; attributes: Attributes }[];
  status: { code: number; message: string };
}

export interface LogRecord extends Item {
  time?: string;
  observedTime?: string;
  eventName: string;
  severity: number;
  body: unknown;
}

/** The items of one resource, which is the program that made them. Neither is read yet. */
export interface Group {
  resource: unknown;
  items: unknown[];
}

/** @throws a problem. */
export function readGroups(request: unknown, signal: Signal): Group[] {
  if (!isJsonObject(request)) throw badRequest('the body is not a JSON object');
  let count = 0;
  return list(request[signal.resources], signal.resources).flatMap((group) => {
    const { resource, [signal.scopes]: scopes } = object(group, signal.resources);
    const items = list(scopes, signal.scopes).flatMap((scope) =>
      list(object(scope, signal.scopes)[signal.items], signal.items),
    );
    if ((count += items.length) > MAX_ITEMS) throw tooLarge(`${MAX_ITEMS} spans or log records`);
    return items.length > 0 ? { resource, items } : [];
  });
}

export function readResource(resource: unknown): Attributes {
  return readAttributes(object(resource, 'resource').attributes);
}

export function readSpan(item: unknown): Span {
  const span = object(item, 'a span');
  const status = object(span.status, 'status');
  return {
    traceId: id(span.traceId, 16, 'traceId'),
    spanId: id(span.spanId, 8, 'spanId'),
    parentSpanId: id(span.parentSpanId, 8, 'parentSpanId'),
    name: text(span.name, 'name'),
    kind: code(span.kind),
    start: time(span.startTimeUnixNano),
    end: time(span.endTimeUnixNano),
    attributes: readAttributes(span.attributes),
    events: list(span.events, 'events').map((event) => {
      const { timeUnixNano, name, attributes } = object(event, 'events');
      return { time: time(timeUnixNano), name: text(name, 'name'), attributes: readAttributes(attributes) };
    }),
    status: { code: code(status.code), message: text(status.message, 'message') },
  };
}

export function readLogRecord(item: unknown): LogRecord {
  const record = object(item, 'a log record');
  // OTLP says that a log record with a bad ID is still good, and belongs to no trace.
  const optionalId = (value: unknown, bytes: number): string | undefined =>
    toHex(value)?.length === 2 * bytes ? id(value, bytes, 'an ID') : undefined;
  return {
    traceId: optionalId(record.traceId, 16),
    spanId: optionalId(record.spanId, 8),
    time: time(record.timeUnixNano),
    observedTime: time(record.observedTimeUnixNano),
    eventName: text(record.eventName, 'eventName'),
    severity: code(record.severityNumber),
    body: readValue(record.body, 0),
    attributes: readAttributes(record.attributes),
  };
}

function readAttributes(pairs: unknown, depth = 0): Attributes {
  const attributes: Attributes = {};
  for (const pair of list(pairs, 'attributes')) {
    const { key, value } = object(pair, 'an attribute');
    const [name, read] = [text(key, 'a key'), readValue(value, depth)];
    if (name === '__proto__')
      Object.defineProperty(attributes, name, { value: read, enumerable: true, configurable: true });
    else attributes[name] = read;
  }
  return attributes;
}

/** Bytes become base64, and a number that JSON cannot hold becomes its text. */
function readValue(given: unknown, depth: number): unknown {
  if (depth > MAX_VALUE_DEPTH) throw badRequest(`a value nests deeper than ${MAX_VALUE_DEPTH}`);
  const fields = object(given, 'a value');
  // Only its own keys, because a decoded message inherits a default for each kind.
  for (const kind of Object.keys(fields)) {
    const value = fields[kind];
    if (value === null) continue;
    switch (kind) {
      case 'stringValue':
        return text(value, kind);
      case 'boolValue':
        if (typeof value !== 'boolean') throw badRequest('boolValue is not true or false');
        return value;
      case 'intValue': {
        const digits = typeof value === 'number' ? String(value) : integer(value, kind);
        return Number.isSafeInteger(Number(digits)) ? Number(digits) : digits;
      }
      case 'doubleValue': {
        const number = typeof value === 'number' ? value : Number(text(value, kind));
        return Number.isFinite(number) ? number : String(number);
      }
      case 'bytesValue':
        return (Buffer.isBuffer(value) ? value : Buffer.from(text(value, kind), 'base64')).toString('base64');
      case 'arrayValue':
        return list(object(value, kind).values, kind).map((item) => readValue(item, depth + 1));
      case 'kvlistValue':
        return readAttributes(object(value, kind).values, depth + 1);
    }
  }
  return null;
}

function object(value: unknown, what: string): JsonObject {
  if (isJsonObject((value ??= {}))) return value;
  throw badRequest(`${what}: expected an object`);
}

function list(value: unknown, what: string): unknown[] {
  if (Array.isArray((value ??= []))) return value as unknown[];
  throw badRequest(`${what}: expected a list`);
}

function text(value: unknown, what: string): string {
  if (typeof (value ??= '') === 'string') return value.toWellFormed();
  throw badRequest(`${what}: expected text`);
}

/** An enum's value is a number. Anything else is kept as one that no rule knows. */
function code(value: unknown): number {
  return Number.isInteger((value ??= 0)) ? (value as number) : -1;
}

function integer(value: unknown, what: string): string {
  const { low, high, unsigned } = value as JsonObject;
  // This is how protobufjs gives 64 bits. Its own `toString` is several times slower.
  if (Number.isInteger(low) && Number.isInteger(high)) {
    const upper = unsigned ? (high as number) >>> 0 : (high as number) | 0;
    return String((BigInt(upper) << 32n) | BigInt((low as number) >>> 0));
  }
  const digits = typeof value === 'number' ? String(value) : value;
  if (typeof digits === 'string' && /^-?\d{1,20}$/.test(digits)) return digits;
  throw badRequest(`${what}: expected a whole number`);
}

function time(value: unknown): string | undefined {
  const digits = integer(value ?? 0, 'a time');
  if (digits.startsWith('-')) throw badRequest('a time is negative');
  return Number(digits) === 0 ? undefined : digits;
}

function toHex(value: unknown): string | undefined {
  if (Buffer.isBuffer(value)) return value.toString('hex');
  if (typeof value === 'string') return /^[0-9a-f]*$/i.test(value) ? value.toLowerCase() : undefined;
  // A decoded message has an empty list in place of missing bytes.
  return value === undefined || value === null || (Array.isArray(value) && value.length === 0) ? '' : undefined;
}

function id(value: unknown, bytes: number, what: string): string | undefined {
  const hex = toHex(value);
  if (hex === '' || hex?.length === 2 * bytes) return /[^0]/.test(hex) ? hex : undefined;
  throw badRequest(`${what}: expected ${bytes} bytes, which JSON gives in hex`);
}
