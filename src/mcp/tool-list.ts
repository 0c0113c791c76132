import { quote } from '../../proofs/errors.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';

/** Warns once about each configured tool that the server's `tools/list` lacks, which is often a misspelt name. */
export class ToolListCheck {
  readonly #unreported: Set<string>;
  readonly #warn: (text: string) => void;
  #unseen = new Set<unknown>();

  constructor(configured: Iterable<string>, warn: (text: string) => void) {
    this.#unreported = new Set(configured);
    this.#warn = warn;
  }

  read({ tools, nextCursor }: JsonObject, isFirstPage: boolean): void {
    if (!Array.isArray(tools)) return;
    if (isFirstPage) this.#unseen = new Set(this.#unreported);
    for (const { name } of tools.filter(isJsonObject)) this.#unseen.delete(name);
    if (nextCursor) return;
    for (const name of this.#unreported) {
      if (!this.#unseen.has(name)) continue;
      this.#unreported.delete(name);
      this.#warn(`the config lists the tool ${quote(name)}, which the server does not offer`);
    }
  }
}
