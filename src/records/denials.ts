import type { Denial } from '../log/auth/access.js';
import { actorOf, LOG_ACTOR } from './events.js';
import type { Host } from './host.js';

const WINDOW_MS = 60 * 60 * 1000;
/**
 * Limits per window. The limit per token keeps one token from using up its tenant's limit, which would hide the denials
 * of other tokens.
 */
const EVENTS_PER_TOKEN = 5;
const EVENTS_PER_TENANT = 50;
const MAX_TOKENS_LISTED = 100;

/** One tenant's denials in the current window. */
interface Tally {
  /** When the window began, in Unix milliseconds. */
  since: number;
  /** How many denials got an event of their own. */
  recorded: number;
  /** By token ID. `skipped` counts the denials that have no event of their own. */
  tokens: Map<string, { recorded: number; skipped: number }>;
}

/**
 * Records denied requests as `access.denied` events of their tenant. Past the hourly limits, denials are only counted
 * in memory, and one event at the end of the window gives the counts.
 */
export class DenialRecorder {
  readonly #host: Host;
  readonly #tallies = new Map<string, Tally>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Records or counts one denial. @param route the route's method and pattern. */
  async record({ grant, code, message }: Denial, route: string): Promise<void> {
    const tally: Tally = this.#tallies.get(grant.tenant) ?? { since: this.#host.now(), recorded: 0, tokens: new Map() };
    const token = tally.tokens.get(grant.id) ?? { recorded: 0, skipped: 0 };
    const isOverLimit = tally.recorded >= EVENTS_PER_TENANT || token.recorded >= EVENTS_PER_TOKEN;
    this.#tallies.set(grant.tenant, tally);
    tally.tokens.set(grant.id, token);
    // The denial counts as skipped until its event is stored, so that the summary includes it if that fails.
    token.skipped++;
    if (isOverLimit) return;

    tally.recorded++;
    token.recorded++;
    if ((await this.#host.tenant(grant.tenant))?.isHosting) {
      await this.#host.recordEvent(grant.tenant, {
        type: 'access.denied',
        actor: actorOf(grant),
        resource: route,
        details: { code, detail: message },
      });
    }
    token.skipped--;
  }

  /** Closes the windows that are over, or all of them, with a summary event for each that has skipped denials. */
  async flush({ all = false } = {}): Promise<void> {
    for (const [name, { since, tokens }] of this.#tallies) {
      if (!all && Math.abs(this.#host.now() - since) < WINDOW_MS) continue;
      const counts = Array.from(tokens, ([id, { skipped }]) => [id, skipped] as const).filter(([, count]) => count > 0);
      if (counts.length > 0 && (await this.#host.tenant(name))?.isHosting) {
        const count = counts.reduce((total, [, each]) => total + each, 0);
        const by_token = Object.fromEntries(counts.sort(([, a], [, b]) => b - a).slice(0, MAX_TOKENS_LISTED));
        const details = { count, by_token, since: new Date(since).toISOString() };
        await this.#host.recordEvent(name, {
          type: 'access.denied',
          actor: LOG_ACTOR,
          resource: 'denials not listed singly',
          details,
        });
      }
      this.#tallies.delete(name);
    }
  }
}
