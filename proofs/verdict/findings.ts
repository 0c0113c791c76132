import type { Finding } from '../profiles/profile.js';

const KEPT_OF_EACH_CODE = 25;

/** Keeps the first findings of each code and counts the rest, so that a long file gives a short report. */
export class Findings {
  readonly #kept: Finding[] = [];
  readonly #counts = new Map<string, number>();

  add(finding: Finding): void {
    const count = (this.#counts.get(finding.code) ?? 0) + 1;
    this.#counts.set(finding.code, count);
    if (count <= KEPT_OF_EACH_CODE) this.#kept.push(finding);
  }

  list(): Finding[] {
    const more = [...this.#counts]
      .filter(([, count]) => count > KEPT_OF_EACH_CODE)
      .map(([code, count]) => ({
        code,
        message: `${count - KEPT_OF_EACH_CODE} more of the kind ${code} are not listed.`,
      }));
    return [...this.#kept, ...more];
  }
}
