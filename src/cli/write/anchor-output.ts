import { counted } from '../../../proofs/counted.js';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { describeDivergence } from '../../../proofs/report/words.js';
import type { AnchorOptions, AnchorResult } from '../../client/anchoring/pass.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';
import { replaceFile } from '../../files/files.js';
import { print, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

interface OutputFlags {
  follow?: boolean;
  receipt?: string;
  json?: boolean;
  /** Whether the JSON is one value, about the file that was named. Otherwise each value takes one line. */
  isOneValue: boolean;
}

/** Prints what `anchor` does, and works out its exit code. */
export class AnchorOutput {
  readonly #settings: AnchorOptions;
  readonly #flags: OutputFlags;
  readonly #warnings = new Set<string>();
  /** The chains whose latest anchor was not seen witnessed. */
  readonly #unwitnessed = new Set<string>();
  #exit: number = EXIT.ok;
  #value?: { json: object; isGiven: boolean };

  constructor(settings: AnchorOptions, flags: OutputFlags) {
    this.#settings = settings;
    this.#flags = flags;
  }

  async onReceipt(result: AnchorResult, { path, isGiven }: { path: string; isGiven: boolean }): Promise<void> {
    const { tenant, chain, profile, records, added, receipt } = result;
    const { published, proof } = receipt;
    const { policy, vocabulary } = this.#settings;
    const { follow, json, receipt: receiptPath } = this.#flags;
    if (!policy && published) this.#warnOnce("With no policy, the receipt's signatures were not checked.");
    if (vocabulary && profile !== AAT)
      this.#warnOnce(`The vocabulary was not used: only ${AAT} records have event types.`);
    if (published) this.#unwitnessed.delete(chain);
    else this.#unwitnessed.add(chain);
    // Save the receipt before printing, so that a script that reacts to the output finds the file.
    if (published && receiptPath && isGiven) await replaceFile(receiptPath, proof);

    const index = receipt.indexes.at(-1)!;
    const subject = `${counted(records, 'record')} of ${chain} (tenant ${tenant}), at leaf ${index}`;
    const advice = follow ? '' : ' Run this again to get the receipt.';
    const facts = { tenant, chain, profile, private: result.private, records, added, index, published, proof };
    if (json) this.#printValue({ ...facts, ...(!this.#flags.isOneValue && { file: path }) }, isGiven);
    else if (!published) print(`Stored, but not yet witnessed: ${subject}.${advice}`);
    else print(added > 0 ? `Anchored ${subject}.` : `Already anchored: ${subject}.`);
  }

  onLoss(chain: string, detail: string): void {
    if (this.#flags.json && !this.#flags.isOneValue) this.#printValue({ reason: 'lost', detail, chain }, false);
    printStderr(`Lost: ${detail}`);
    // Whoever gives --new-generation knows that the old file is gone.
    if (this.#flags.follow) this.#exit = EXIT.failed;
  }

  /** @param file is given if other files go on. */
  onRefusal(error: unknown, file?: string): void {
    const reason = error instanceof AnchorlogError ? error.code : 'error';
    const divergence = error instanceof FileRefusal ? error.divergence : null;
    if (this.#flags.json) this.#printValue({ reason, detail: messageOf(error), divergence, file }, true);
    const what = file === undefined ? (this.#flags.follow ? 'Stopped' : 'Not anchored') : `Not anchored: ${file}`;
    printStderr(`${what}: ${reason}. ${messageOf(error)}`);
    if (divergence) printStderr(`Divergence: ${describeDivergence(divergence, reason)}.`);
    if (this.#exit !== EXIT.failed) this.#exit = error instanceof FileRefusal ? EXIT.failed : EXIT.wrongCall;
  }

  /** Returns the exit code. */
  end(): number {
    if (this.#value) printJson(this.#value.json);
    if (this.#exit !== EXIT.ok || this.#unwitnessed.size === 0) return this.#exit;
    if (this.#flags.follow)
      printStderr('The last anchor is stored, but was not seen witnessed. Run this again to get the receipt.');
    return EXIT.unconfirmed;
  }

  #printValue(json: object, isGiven: boolean): void {
    if (!this.#flags.isOneValue) print(JSON.stringify(json));
    else if (isGiven || !this.#value?.isGiven) this.#value = { json, isGiven };
  }

  #warnOnce(sentence: string): void {
    if (!this.#warnings.has(sentence)) printStderr(sentence);
    this.#warnings.add(sentence);
  }
}
