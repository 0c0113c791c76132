const MAX_REMEMBERED = 4096;

/**
 * Makes reports share their equal sentences, lists and objects. Those of a tenant's chains are mostly alike, and each
 * would otherwise take several kB.
 */
export class SharedValues {
  readonly #byJson = new Map<string, unknown>();

  /** Copies a report, with each value replaced by an equal one of an earlier report, if there is one. */
  copy<Report extends object>(report: Report): Report {
    if (this.#byJson.size > MAX_REMEMBERED) this.#byJson.clear();
    const fields = Object.entries(report) as [string, unknown][];
    for (const field of fields) {
      const value = field[1];
      if (!value || typeof value === 'number') continue;
      const json = JSON.stringify(value);
      if (this.#byJson.has(json)) field[1] = this.#byJson.get(json);
      else this.#byJson.set(json, value);
    }
    return Object.fromEntries(fields) as Report;
  }
}
