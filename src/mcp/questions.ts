import { LRUCache } from 'lru-cache';
import type { Call } from './call.js';

const MAX_QUESTIONS = 1024;
const ELICITATION = 'elicitation/create';
/** With `tasks/result` a server fetches the answer to an elicitation or a sampling that the client ran as a task. */
const SUPPLY_INPUT = [ELICITATION, 'sampling/createMessage', 'tasks/result'];

/** A request from a server to its client, as revisions before 2026-07-28 have them. */
export interface Question {
  method: string;
  /** The calls that may have asked it. */
  calls: readonly Call[];
  /** Whether it is known to come from the one call in `calls`. */
  isCertain: boolean;
  isRecorded: boolean;
  /** How many requests with its ID await an answer. */
  unanswered: number;
}

/** The latest requests of a server to one client. They stay after an answer, which a client may send again. */
export class Questions {
  /** Whether an answer has ever had to be recorded. */
  hasAskedForInput = false;
  readonly #asked = new LRUCache<string, Question>({ maxSize: MAX_QUESTIONS, sizeCalculation: () => 1 });

  add(key: string, method: string, calls: readonly Call[], isCertain: boolean): void {
    const isRecorded = method === ELICITATION || (SUPPLY_INPUT.includes(method) && calls.length > 0);
    this.hasAskedForInput ||= isRecorded;
    const earlier = this.#asked.get(key);
    const open = earlier?.calls.filter(({ isOpen }) => isOpen) ?? [];
    if (!earlier || earlier.unanswered <= 0 || (earlier.calls.length > 0 && open.length === 0)) {
      return void this.#asked.set(key, {
        method: isRecorded ? method : '',
        calls,
        isCertain,
        isRecorded,
        unanswered: 1,
      });
    }
    // A server without sessions may use one ID in two streams, and an answer could then be for either request.
    this.#asked.set(key, {
      method: isRecorded ? method : earlier.method,
      calls: [...new Set([...open, ...calls])],
      isCertain: false,
      isRecorded: isRecorded || earlier.isRecorded,
      unanswered: earlier.unanswered + 1,
    });
  }

  find(key: string | undefined): Question | undefined {
    return key === undefined ? undefined : this.#asked.get(key);
  }
}
