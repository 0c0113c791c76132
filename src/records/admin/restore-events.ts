import { isTenant } from '../../../proofs/anchor/names.js';
import { AnchorlogError, malformed, quote } from '../../../proofs/errors.js';
import { checkLinkedRecord } from '../../../proofs/hosted/linked-record.js';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { Tokens } from '../../log/auth/tokens.js';
import { systemClock } from '../../time/clock.js';
import { commitsTo } from '../../tree/anchor-rows.js';
import { erase, expiryCutoffs, fieldName, purgeErased } from '../erasure.js';
import { eventsChainNumber, LOG_ACTOR, type LogEvent } from '../events.js';
import { hostedAat } from '../link/aat.js';
import { expirePrefix, type ExpiredPrefix } from '../retention/expiry.js';
import { changeSettings, parseSettingsChange } from '../settings.js';
import { contentIdOf, expiredCount, getRecord } from '../storage/rows.js';
import type { TenantTransaction } from '../transaction.js';
import type { StoppedHost } from './stopped-host.js';

/** The fields of an event that say what to do again. The log wrote them itself, as the event's anchor proves. */
interface EventRecord {
  event_type: LogEvent['type'];
  recorded_at: string;
  action: { resource: string };
  details: JsonObject;
}

/** How many events were put back, and how many erasures, revocations and changes of settings were done again. */
export type RestoredCounts = Record<'events' | 'erasures' | 'revocations' | 'settings', number>;

/**
 * Puts lost events back from exports of `_events`, and does again what they record. An event counts only if it matches
 * its anchor, so the export may come from anyone. Running this again changes nothing.
 */
export class EventRestorer {
  readonly counts: RestoredCounts = { events: 0, erasures: 0, revocations: 0, settings: 0 };
  readonly #host: StoppedHost;
  readonly #tokens: Tokens;
  readonly #tenants = new Set<string>();

  private constructor(host: StoppedHost, tokens: Tokens) {
    this.#host = host;
    this.#tokens = tokens;
  }

  static async open(host: StoppedHost): Promise<EventRestorer> {
    return new EventRestorer(host, await Tokens.open(host.tree.store, host.config.operator_token_sha256, systemClock));
  }

  /**
   * Handles some records of one export, in one commit.
   * @throws `malformed` for a record that is no event, and `bad-proof` for one that is not what was anchored.
   */
  async restore(records: readonly JsonObject[]): Promise<void> {
    const name = records[0]?.tenant;
    if (records.length === 0) return;
    if (!isTenant(name) || records.some(({ tenant }) => tenant !== name))
      throw malformed("its records are not one tenant's events");
    this.#tenants.add(name);
    await this.#host.transact(name, async (transaction) => {
      for (const record of records) await this.#restoreOne(transaction, record);
    });
  }

  /** Removes the erased content from the store's files. */
  purge(): Promise<void> {
    return purgeErased(this.#host.tree.store, this.#tenants);
  }

  async #restoreOne(transaction: TenantTransaction, record: JsonObject): Promise<void> {
    const { chain: name, position, head } = checkLinkedRecord(hostedAat.rules, record, 'a record');
    const number = eventsChainNumber(name);
    if (!number) throw malformed(`it is an export of ${quote(name)}, and not of _events`);
    const chain = await transaction.openChain(name);
    const row = await transaction.tree.anchorAt(chain.key, position);
    if (!row || !commitsTo(row, chain.tag, position, head)) {
      const cause = row ? 'is not what was anchored' : 'has no anchor here: run "anchorlog recover" first';
      throw new AnchorlogError('bad-proof', `event ${position} ${cause}`);
    }
    const stored = chain.row?.length ?? 0;
    if (position <= stored) return;
    await this.#repeat(transaction, record as unknown as EventRecord);
    // After a gap an event is still acted on, but a chain's records can only be stored in order.
    if (position > stored + 1) return;

    const linked = { record, text: canonicalJson(record), head, contents: new Map() };
    transaction.storeRecord(chain, hostedAat, linked, { position, index: row.index, by: LOG_ACTOR.id });
    this.counts.events++;
    const { eventsChain, firstLostChain = Math.max(1, eventsChain) } = transaction.tenant.state;
    if (number > eventsChain) transaction.setState({ eventsChain: number, firstLostChain });
  }

  async #repeat(transaction: TenantTransaction, event: EventRecord): Promise<void> {
    const { tenant } = transaction;
    const { event_type: type, action, details } = event;
    const time = (details.happened_at as string | undefined) ?? event.recorded_at;
    if (type === 'content.redacted') {
      await this.#eraseAgain(transaction, action.resource, details.position as number, details.fields as string[]);
    } else if (type === 'content.expired') {
      for (const { chain, positions } of details.records as { chain: string; positions: number[] }[]) {
        for (const position of chain ? positions : [])
          await this.#eraseAgain(transaction, chain, position, [action.resource]);
      }
    } else if (type === 'records.expired') {
      const before = Date.parse(details.published_before as string) / 1000;
      for (const prefix of details.chains as ExpiredPrefix[])
        if (await expirePrefix(transaction, prefix, before)) this.counts.erasures++;
    } else if (type === 'token.revoked') {
      if (await this.#tokens.revoke(action.resource, tenant.name, 'operator', time)) this.counts.revocations++;
    } else if (type === 'settings.changed' && Date.parse(time) >= (tenant.state.settingsChangedAt ?? 0)) {
      const { event_types, protected_fields, content_retention_seconds, record_retention_seconds } = details;
      const change = parseSettingsChange({
        event_types,
        protected_fields,
        content_retention_seconds,
        record_retention_seconds,
      });
      const [settings, settingsChangedAt] = [changeSettings(tenant.state.settings, change), Date.parse(time)];
      transaction.setState({ settings, settingsChangedAt, expired: [...expiryCutoffs(tenant, settingsChangedAt)] });
      this.counts.settings++;
    }
  }

  async #eraseAgain(transaction: TenantTransaction, chain: string, position: number, names: string[]): Promise<void> {
    const { tenant, reads, writes } = transaction;
    const { chainId, row } = await transaction.openChain(chain);
    const id = { chainId, position };
    this.counts.erasures++;
    if (position <= expiredCount(row)) return;
    if (position > (row?.length ?? 0)) return void writes.push({ key: tenant.layout.erased(id), value: Buffer.of() });
    const record = await getRecord(tenant, reads, id);
    const fields = record.fields.filter((field) => names.includes(fieldName(field)));
    await erase(
      transaction,
      fields.map((field) => contentIdOf(tenant, record, field)),
      transaction.tree.size,
    );
  }
}
