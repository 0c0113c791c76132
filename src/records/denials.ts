import type { Denial } from '../log/auth/access.js';
import { actorOf, THE_LOG } from './events.js';
import type { Host } from './host.js';

const WINDOW_MS = 60 * 60 * 1000;
/** In each window. The first keeps one token from using up the second, and so hiding another's denials. */
const EVENTS_PER_TOKEN = 5;
const EVENTS_PER_TENANT = 50;
const TOKENS_NAMED = 100;

interface Tally {
  since: number;
  noted: number;
  /** By token ID. */
  tokens: Map<string, { noted: number; passedOver: number }>;
}

/** Puts denials into their tenant's events. Past a bound they are only counted, and one event gives the counts. */
export class Denials {
  readonly #host: Host;
  readonly #tallies = new Map<string, Tally>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** @param route its method and pattern. */
  async note({ grant, code, message }: Denial, route: string): Promise<void> {
    const tally: Tally = this.#tallies.get(grant.tenant) ?? { since: this.#host.now(), noted: 0, tokens: new Map() };
    const token = tally.tokens.get(grant.id) ?? { noted: 0, passedOver: 0 };
    const isBounded = (): boolean => tally.noted >= EVENTS_PER_TENANT || token.noted >= EVENTS_PER_TOKEN;
    this.#tallies.set(grant.tenant, tally);
    tally.tokens.set(grant.id, token);
    token.passedOver++;
    if (isBounded()) return;

    tally.noted++;
    token.noted++;
    if ((await this.#host.tenant(grant.tenant))?.isHosting) {
      await this.#host.note(grant.tenant, {
        type: 'access.denied',
        actor: actorOf(grant),
        resource: route,
        details: { code, detail: message },
      });
    }
    token.passedOver--;
  }

  /** Ends the windows that are over, or all of them. */
  async settle({ all = false } = {}): Promise<void> {
    for (const [name, { since, tokens }] of this.#tallies) {
      if (!all && Math.abs(this.#host.now() - since) < WINDOW_MS) continue;
      const counts = Array.from(tokens, ([id, { passedOver }]) => [id, passedOver] as const).filter(
        ([, count]) => count > 0,
      );
      if (counts.length > 0 && (await this.#host.tenant(name))?.isHosting) {
        const count = counts.reduce((total, [, each]) => total + each, 0);
        const by_token = Object.fromEntries(counts.sort(([, a], [, b]) => b - a).slice(0, TOKENS_NAMED));
        const details = { count, by_token, since: new Date(since).toISOString() };
        await this.#host.note(name, {
          type: 'access.denied',
          actor: THE_LOG,
          resource: 'denials not listed singly',
          details,
        });
      }
      this.#tallies.delete(name);
    }
  }
}
