import protobuf from 'protobufjs/light.js';
import { badRequest, Problem } from '../../service/http/problem.js';
import type { Encoding } from './encodings.js';
import { MAX_FIELDS, tooLarge } from './limits.js';

const one = (id: number, type: string): protobuf.IField => ({ id, type });
const many = (id: number, type: string): protobuf.IField => ({ id, type, rule: 'repeated' });

/**
 * The fields that are read or written, by OTLP's numbers. Items are declared as bytes and decoded one at a time, so
 * that a large request never holds up other work for long, and a bad item is rejected alone.
 */
const MESSAGES: Record<string, Record<string, protobuf.IField>> = {
  Value: {
    stringValue: one(1, 'string'),
    boolValue: one(2, 'bool'),
    intValue: one(3, 'int64'),
    doubleValue: one(4, 'double'),
    arrayValue: one(5, 'Values'),
    kvlistValue: one(6, 'Pairs'),
    bytesValue: one(7, 'bytes'),
  },
  Values: { values: many(1, 'Value') },
  Pair: { key: one(1, 'string'), value: one(2, 'Value') },
  Pairs: { values: many(1, 'Pair') },
  Resource: { attributes: many(1, 'Pair') },

  resourceSpans: { resourceSpans: many(1, 'SpansOfResource') },
  SpansOfResource: { resource: one(1, 'Resource'), scopeSpans: many(2, 'SpansOfScope') },
  SpansOfScope: { spans: many(2, 'bytes') },
  spans: {
    traceId: one(1, 'bytes'),
    spanId: one(2, 'bytes'),
    parentSpanId: one(4, 'bytes'),
    name: one(5, 'string'),
    kind: one(6, 'int32'),
    startTimeUnixNano: one(7, 'fixed64'),
    endTimeUnixNano: one(8, 'fixed64'),
    attributes: many(9, 'Pair'),
    events: many(11, 'SpanEvent'),
    status: one(15, 'SpanStatus'),
  },
  SpanEvent: { timeUnixNano: one(1, 'fixed64'), name: one(2, 'string'), attributes: many(3, 'Pair') },
  SpanStatus: { message: one(2, 'string'), code: one(3, 'int32') },

  resourceLogs: { resourceLogs: many(1, 'LogsOfResource') },
  LogsOfResource: { resource: one(1, 'Resource'), scopeLogs: many(2, 'LogsOfScope') },
  LogsOfScope: { logRecords: many(2, 'bytes') },
  logRecords: {
    timeUnixNano: one(1, 'fixed64'),
    severityNumber: one(2, 'int32'),
    body: one(5, 'Value'),
    attributes: many(6, 'Pair'),
    traceId: one(9, 'bytes'),
    spanId: one(10, 'bytes'),
    observedTimeUnixNano: one(11, 'fixed64'),
    eventName: one(12, 'string'),
  },

  Answer: { partial: one(1, 'Rejections') },
  Rejections: { rejected: one(1, 'int64'), message: one(2, 'string') },
  Status: { message: one(2, 'string') },
};

// Under the rules of proto2, a value of 0 or "" stays apart from none, and text that is not UTF-8 is mended.
const root = protobuf.Root.fromJSON({
  nested: Object.fromEntries(Object.entries(MESSAGES).map(([name, fields]) => [name, { edition: 'proto2', fields }])),
});
const typeOf = (name: string): protobuf.Type => root.get(name) as protobuf.Type;

/** Two bytes can stand for a whole object, so a limit on bytes alone would not bound memory. */
class CountingReader extends protobuf.BufferReader {
  #fields = 0;

  override tag(): number {
    if (++this.#fields > MAX_FIELDS) throw tooLarge(`${MAX_FIELDS} fields`);
    return super.tag();
  }
}

function decode(type: string, bytes: Buffer, what: string): unknown {
  try {
    return typeOf(type).decode(new CountingReader(bytes));
  } catch (error) {
    throw error instanceof Problem ? error : badRequest(`${what} is not OTLP in protobuf, or nests too deep`);
  }
}

export const binary: Encoding = {
  type: 'application/x-protobuf',
  decodeRequest: (body, signal) => decode(signal.resources, body, 'the body'),
  decodeItem: (item, signal) => decode(signal.items, item as Buffer, 'a span or log record'),
  encodeAnswer: (_, partial) =>
    typeOf('Answer')
      .encode(partial.rejected ? { partial } : {})
      .finish(),
  encodeStatus: (message) => typeOf('Status').encode({ message }).finish(),
};
