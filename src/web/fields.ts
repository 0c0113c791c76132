import { CHAIN_RULE, isChainName, isTenant, TENANT_RULE } from '../../proofs/anchor/names.js';
import { isCount } from '../../proofs/encoding.js';
import { malformed, messageOf } from '../../proofs/errors.js';
import { prefixUrl } from '../../proofs/url.js';
import { sentence } from '../view/components.js';
import { byId } from './dom.js';

/** An error that the user can correct in one form field. The page shows its message beside that field. */
export class FieldError extends Error {
  readonly field: HTMLElement;

  constructor(id: string, message: string) {
    super(message);
    this.field = byId(id);
  }
}

/** Parses a field's text, without trimming it. @throws `FieldError` */
export function readField<T>(id: string, parse: (text: string) => T): T {
  const { value, labels } = byId<HTMLInputElement>(id);
  try {
    return parse(value);
  } catch (error) {
    throw new FieldError(id, `${labels![0]!.textContent.trim()}: ${sentence(messageOf(error))}`);
  }
}

/** Parses a field's trimmed text, or returns undefined if it is empty. @throws `FieldError` */
export function readOptional<T>(id: string, parse: (text: string) => T): T | undefined {
  return readField(id, (text) => (text.trim() === '' ? undefined : parse(text.trim())));
}

export function readRequired<T>(id: string, parse: (text: string) => T, ifEmpty: string): T {
  const value = readOptional(id, parse);
  if (value === undefined) throw new FieldError(id, ifEmpty);
  return value;
}

export const isTicked = (id: string): boolean => byId<HTMLInputElement>(id).checked;

/** Makes a parser that returns the text if it is valid, and otherwise throws with `rule` as the message. */
export function parserFor(isValid: (text: string) => boolean, rule: string): (text: string) => string {
  return (text) => {
    if (!isValid(text)) throw malformed(rule);
    return text;
  };
}

export const asTenant = parserFor(isTenant, TENANT_RULE);
export const asChain = parserFor(isChainName, CHAIN_RULE);

/** An address with no scheme gets HTTPS, unless it is this computer's, so that a token is never sent in clear by a guess. */
export function asUrl(text: string): string {
  const scheme = /^(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/i.test(text) ? 'http' : 'https';
  return prefixUrl(text.includes('://') ? text : `${scheme}://${text}`).href;
}

export function asCount(text: string): number {
  const count = Number(text.replace(/[,\s]/g, ''));
  if (/^(\d+|\d{1,3}([,\s]\d{3})+)$/.test(text) && isCount(count)) return count;
  throw malformed('expected a whole number, such as 1200 or 1,200');
}

/** The normalised URL, or undefined if the text is not a URL that a server can have. */
export function urlOrUndefined(text: string | undefined): string | undefined {
  try {
    return asUrl(text?.trim() ?? '');
  } catch {
    return undefined;
  }
}

/** Makes a button open its file input. The input is then emptied, so that choosing the same file again still fires. */
export function onFilesChosen(id: string, handle: (files: File[]) => void, onNone?: () => void): void {
  const input = byId<HTMLInputElement>(`${id}-input`);
  byId(id).addEventListener('click', () => input.click());
  input.addEventListener('change', () => {
    const files = [...input.files!];
    input.value = '';
    if (files.length > 0) handle(files);
    else onNone?.();
  });
  input.addEventListener('cancel', () => onNone?.());
}
