/**
 * What the library throws. `code` is stable, and is one of:
 *
 * - `malformed`: bytes or text that are not in their format
 * - `bad-signature`, `unknown-log`, `no-quorum`, `bad-proof`: well formed, but not to be believed
 * - `bad-argument`: a wrong call
 * - `unreadable`: a file that cannot be read as records
 * - `unreachable`, `bad-answer`, or a server's own problem code: from the client
 */
export class AnchorlogError extends Error {
  override readonly name: string = 'AnchorlogError';
  readonly code: string;

  constructor(code: string, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function malformed(message: string, cause?: unknown): AnchorlogError {
  return new AnchorlogError('malformed', message, { cause });
}

/** The error for a mistake in how the library or a command was called. */
export function wrongCall(message: string): AnchorlogError {
  return new AnchorlogError('bad-argument', message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Quotes untrusted text for a message, cut to 100 characters. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);
}
