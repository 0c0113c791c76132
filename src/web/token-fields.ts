import { requireToken, type ReadTokens } from '../../proofs/read-tokens.js';
import { h } from '../view/markup.js';
import { byId, create, fill } from './dom.js';
import { readOptional, urlOrUndefined } from './fields.js';

/**
 * A field for each server's read token. A token is tied to its address, so a change of policy cannot send it elsewhere.
 */
export class TokenFields {
  #fields = new Map<string, HTMLInputElement>();
  #nextId = 0;

  list(addresses: readonly (string | undefined)[]): void {
    const urls = new Set(addresses.flatMap((address) => urlOrUndefined(address) ?? []));
    const blank = (): HTMLInputElement =>
      create('input', { id: `token-${this.#nextId++}`, type: 'password', autocomplete: 'new-password' });
    this.#fields = new Map(Array.from(urls, (url) => [url, this.#fields.get(url) ?? blank()]));
    const rows = Array.from(this.#fields, ([url, input]) =>
      h('div', 'field', h('label', { for: input.id }, `Token for ${url}`), input),
    );
    fill(byId('token-fields'), rows);
    byId('tokens').hidden = rows.length === 0;
  }

  /** @throws `FieldError` */
  read(): ReadTokens {
    const entries = Array.from(this.#fields, ([url, { id }]) => [url, readOptional(id, requireToken)]);
    return Object.fromEntries(entries.filter(([, token]) => token)) as ReadTokens;
  }
}
