import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { malformed } from '../../../proofs/errors.js';
import { MAX_MESSAGE_BYTES } from '../json-rpc.js';

/** An event, or the text of a comment or of a `retry` field. */
export type StreamItem = EventSourceMessage | string;

/**
 * Splits a stream of server-sent events. The client gets them written anew, so that it cannot find an event in the
 * bytes that the proxy did not.
 * @throws `malformed` for an event that is too long.
 */
export async function* readEvents(chunks: AsyncIterable<Buffer>): AsyncGenerator<StreamItem> {
  const items: StreamItem[] = [];
  let isTooLong = false;
  const parser = createParser({
    maxBufferSize: MAX_MESSAGE_BYTES,
    onEvent: (event) => void ((isTooLong ||= Buffer.byteLength(event.data) > MAX_MESSAGE_BYTES) || items.push(event)),
    onComment: (text) => items.push(`: ${text}\n\n`),
    onRetry: (milliseconds) => items.push(`retry: ${milliseconds}\n\n`),
    onError: ({ type }) => (isTooLong ||= type === 'max-buffer-size-exceeded'),
  });
  const decoder = new TextDecoder();
  let endsInReturn = false;
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    // The parser would hold back a line that ends in CR until it has seen whether LF follows.
    const rest = endsInReturn ? text.replace(/^\n/, '') : text;
    endsInReturn = text.endsWith('\r');
    parser.feed(endsInReturn ? `${rest}\n` : rest);
    yield* items.splice(0);
    if (isTooLong) throw malformed(`an event has over ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`);
  }
}

export function writeEvent(item: StreamItem): string {
  if (typeof item === 'string') return item;
  const { event, id, data } = item;
  const head = (event === undefined ? '' : `event: ${event}\n`) + (id === undefined ? '' : `id: ${id}\n`);
  return `${head}data: ${data.replaceAll('\n', '\ndata: ')}\n\n`;
}
