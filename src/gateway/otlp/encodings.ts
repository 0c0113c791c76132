// What OTLP's two encodings and its two signals have in common.

/** The names of a signal's fields, from the request down to one span or log record, which is called an item. */
export interface Signal {
  resources: string;
  scopes: string;
  items: 'spans' | 'logRecords';
  rejected: string;
}

export const SIGNALS: Record<string, Signal> = {
  '/v1/traces': { resources: 'resourceSpans', scopes: 'scopeSpans', items: 'spans', rejected: 'rejectedSpans' },
  '/v1/logs': { resources: 'resourceLogs', scopes: 'scopeLogs', items: 'logRecords', rejected: 'rejectedLogRecords' },
};

/** How many items of a request can never be recorded, and why the first cannot. */
export interface Rejections {
  rejected: number;
  message: string;
}

export interface Encoding {
  type: string;
  /** Gives the request with the field names of OTLP's JSON. Its items may still be encoded. @throws a problem. */
  decodeRequest(body: Buffer, signal: Signal): unknown;
  /** @throws a problem. */
  decodeItem(item: unknown, signal: Signal): unknown;
  encodeAnswer(signal: Signal, rejections: Rejections): Uint8Array | string;
  /** Encodes the `google.rpc.Status` that is the body of every error. */
  encodeStatus(message: string): Uint8Array | string;
}
