import { Problem } from '../../service/http/problem.js';

/** The most spans or log records in one request. A collector's default batch has 8,192. */
export const MAX_ITEMS = 10_000;
/** The most values in a JSON body, which is parsed whole. Tiny values cost far more memory than their bytes. */
export const MAX_JSON_VALUES = 1_000_000;
/** The most fields in one span or log record in protobuf, and in all that surrounds them. */
export const MAX_FIELDS = 200_000;
/** How deep an attribute's value may nest. */
export const MAX_VALUE_DEPTH = 24;
/** How deep a JSON body may nest. Each level of a value takes up to four. */
export const MAX_JSON_DEPTH = 256;
/** The bytes of all bodies that are arriving or waiting, and their number. */
export const MAX_HELD_BYTES = 32 * 1024 * 1024;
export const MAX_REQUESTS = 256;

export function tooLarge(what: string): Problem {
  return new Problem(413, 'too-large', `the body has more than ${what}: export smaller batches`);
}
