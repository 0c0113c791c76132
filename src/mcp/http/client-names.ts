import { LRUCache } from 'lru-cache';
import { metaOf, objectAt, type Message } from '../json-rpc.js';
import { toPeer, type Peer } from '../recording.js';

/** What clients without sessions have called themselves, for their requests that carry no name. */
export class ClientNames {
  /** False once a sender is known to be more than one client. */
  readonly #names: LRUCache<string, Peer | false>;

  constructor(maxSenders: number) {
    this.#names = new LRUCache({ max: maxSenders });
  }

  of(sender: string): Peer | undefined {
    return this.#names.get(sender) || undefined;
  }

  /** Notes the names in messages that the server has accepted. */
  note(sender: string, messages: readonly Message[]): void {
    for (const { value } of messages) {
      const isFirst = value.method === 'initialize';
      const peer = toPeer(isFirst ? objectAt(value, 'params').clientInfo : metaOf(value.params, 'clientInfo'));
      if (!peer && !isFirst) continue;
      const known = this.#names.get(sender) ?? peer;
      if (peer && known && known.name === peer.name) {
        const release = known.release === peer.release ? peer.release : peer.name;
        // A copy, because a label that was cut from a long text could keep all of that text in memory.
        this.#names.set(sender, structuredClone({ name: peer.name, release }));
      } else {
        this.#names.set(sender, false);
      }
    }
  }
}
