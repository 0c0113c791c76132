import { CHAIN_RULE, isChainName, isTenant, TENANT_RULE } from '../../proofs/anchor/names.js';
import { isCount } from '../../proofs/encoding.js';
import { malformed, messageOf } from '../../proofs/errors.js';
import { prefixUrl } from '../../proofs/url.js';
import { byId } from './dom.js';
import { sentence } from './parts.js';

/** A mistake that the person can mend at one control. */
export class FieldError extends Error {
  readonly field: HTMLElement;

  constructor(id: string, message: string) {
    super(message);
    this.field = byId(id);
  }
}

/** The field's text as it is, parsed. @throws `FieldError` */
export function parsed<T>(id: string, parse: (text: string) => T): T {
  const { value, labels } = byId<HTMLInputElement>(id);
  try {
    return parse(value);
  } catch (error) {
    throw new FieldError(id, `${labels![0]!.textContent.trim()}: ${sentence(messageOf(error))}`);
  }
}

/** Undefined for an empty field. @throws `FieldError` */
export function optional<T>(id: string, parse: (text: string) => T): T | undefined {
  return parsed(id, (text) => (text.trim() === '' ? undefined : parse(text.trim())));
}

export function required<T>(id: string, parse: (text: string) => T, ifEmpty: string): T {
  const value = optional(id, parse);
  if (value === undefined) throw new FieldError(id, ifEmpty);
  return value;
}

export const isTicked = (id: string): boolean => byId<HTMLInputElement>(id).checked;

export function holding(isRight: (text: string) => boolean, rule: string): (text: string) => string {
  return (text) => {
    if (!isRight(text)) throw malformed(rule);
    return text;
  };
}

export const asTenant = holding(isTenant, TENANT_RULE);
export const asChain = holding(isChainName, CHAIN_RULE);
export const asUrl = (text: string): string => prefixUrl(text).href;

export function asCount(text: string): number {
  if (/^\d+$/.test(text) && isCount(Number(text))) return Number(text);
  throw malformed('expected a whole number, in digits alone');
}

/** Undefined unless it is a URL that a server can have. */
export function urlOrNothing(text: string | undefined): string | undefined {
  try {
    return asUrl(text?.trim() ?? '');
  } catch {
    return undefined;
  }
}

/** A button that stands for a file input, which is emptied so that choosing the same file again counts. */
export function onChosen(id: string, take: (files: File[]) => void): void {
  const input = byId<HTMLInputElement>(`${id}-input`);
  byId(id).addEventListener('click', () => input.click());
  input.addEventListener('change', () => {
    const files = [...input.files!];
    input.value = '';
    if (files.length > 0) take(files);
  });
}

/** Browsers differ in whether `File.text` reads UTF-16. */
export async function readUtf8(file: File): Promise<string> {
  return new TextDecoder().decode(await file.arrayBuffer());
}
