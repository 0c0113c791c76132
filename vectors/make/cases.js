import { hash } from 'node:crypto';

export const hex = (bytes) => Buffer.from(bytes).toString('hex');
export const base64 = (bytes) => Buffer.from(bytes).toString('base64');
export const sha256 = (...parts) => hash('sha256', Buffer.concat(parts.map((part) => Buffer.from(part))), 'buffer');

/** `output` is what a reader must make of the input. */
export const valid = (name, input, output) => ({ name, input, valid: true, output });

/** `cause` must match our verifier's message, so that no case is refused for another fault than its own. */
export const invalid = (name, input, cause, output) => ({ name, input, valid: false, output, cause });
