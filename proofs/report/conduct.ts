import { sha256 } from '#hash';
import { toBase64 } from '../encoding.js';
import { quote } from '../errors.js';
import { canonicalJson } from '../json/canonical.js';
import { isJsonObject, type JsonObject } from '../json/strict.js';
import type { Finding } from '../profiles/profile.js';

/** How many approvals, and how many requests without an outcome, are remembered. */
const MAX_TRACKED = 10_000;
/** States that leave a request open. Any other is its outcome. */
const OPEN_STATES: unknown[] = ['proposed', 'requested', 'pending', 'accepted', undefined];

interface RecordLocation {
  record: number;
  line: number;
}

function fieldOf(value: unknown, field: string): unknown {
  return (isJsonObject(value) ? value[field] : undefined) ?? undefined;
}

/** A map key of bounded size for any values. It always starts with "[". */
function fingerprint(...values: readonly unknown[]): string {
  const text = canonicalJson(values);
  return text.length <= 200 ? text : `[#${toBase64(sha256(text))}`;
}

/** `fingerprint` for one value. Short text is its own key, unless it starts with "[" and so could collide. */
function fingerprintOne(value: unknown): string {
  return typeof value === 'string' && value.length <= 200 && !value.startsWith('[') ? value : fingerprint(value);
}

/** Why a recorder may lack records, by the `reason` of its `recording.failed`. An outage alone loses none. */
const LOSS_CAUSES = new Map<unknown, string>([
  ['lost', 'its last process ended with records unwritten'],
  ['torn-record', 'a record was half written, and was set aside'],
  ['file-changed', 'something else changed its file'],
  ['diverged', 'its file contradicts what the log has'],
]);

/** Returns a finding if the event is one in which a recorder or the log admits that records are missing. */
export function findLoss({ event_type: type, outcome, details }: JsonObject, record: number): Finding | undefined {
  const finding = (what: string): Finding => ({
    code: 'records-lost',
    message: `In record ${record}, ${what}.`,
    record,
  });
  if (type === 'store.restored' && fieldOf(details, 'lost')) return finding('the log says that a restore lost records');
  if (type !== 'recording.failed') return undefined;
  const cause = LOSS_CAUSES.get(fieldOf(outcome, 'lost') === true ? 'lost' : fieldOf(outcome, 'reason'));
  return cause === undefined ? undefined : finding(`the recorder says that records may be lost: ${cause}`);
}

/**
 * Reviews valid `aat-ref-1` records for what an auditor would ask about: approvals that do not match their action,
 * agents that act for nobody, requests with no outcome, lost records and rollovers. Its memory is bounded.
 */
export class ConductReview {
  readonly #onFinding: (finding: Finding) => void;
  /** By approval ID: the parameters that it first approved, and in which record. */
  readonly #approvals = new Map<string, { parameters: string; record: number }>();
  /** One iterator is kept for evicting the oldest, because a new one would first step over every deleted entry. */
  readonly #oldestApprovals = this.#approvals.keys();
  /** The requests that have no outcome yet, by task, verb and resource, oldest first. */
  readonly #openRequests = new Map<string, RecordLocation[]>();
  #openCount = 0;
  #chainId: string | undefined;

  constructor(onFinding: (finding: Finding) => void) {
    this.#onFinding = onFinding;
  }

  review(record: JsonObject, place: RecordLocation): void {
    const formerId = this.#chainId;
    const id = record.chain_id as string;
    this.#chainId = id;
    if (formerId !== undefined && formerId !== id) {
      this.#report('rollover', place, `the chain's ID rolls over from ${quote(formerId)} to ${quote(id)}`);
    }
    const loss = findLoss(record, place.record);
    if (loss) this.#onFinding({ ...loss, ...place });
    if (fieldOf(record.actor, 'type') === 'agent' && fieldOf(record, 'on_behalf_of') === undefined) {
      this.#report('no-principal', place, 'an agent acts, and no "on_behalf_of" says for whom');
    }
    if (isJsonObject(record.approval)) this.#reviewApproval(record.approval, record.action, place);
    this.#reviewOutcome(record, place);
  }

  /** Call after the last record, to report the requests that are still open. */
  end(): void {
    const open = [...this.#openRequests.values()].flat().sort((a, b) => a.record - b.record);
    for (const place of open) this.#report('no-outcome', place, 'an action is requested, and no outcome follows');
  }

  #report(code: string, place: RecordLocation, what: string): void {
    this.#onFinding({ code, message: `In record ${place.record}, ${what}.`, ...place });
  }

  #reviewApproval(approval: JsonObject, action: unknown, place: RecordLocation): void {
    const [id, approved] = [fieldOf(approval, 'approval_id'), fieldOf(approval, 'parameters_digest')];
    const parameters = fingerprintOne(approved);
    if (parameters !== fingerprintOne(fieldOf(action, 'parameters_digest'))) {
      const what = approved === undefined ? 'names no parameters' : "is for other parameters than the action's";
      return this.#report('approval-mismatch', place, `the approval ${what}`);
    }
    if (id === undefined || approved === undefined) return;
    const key = fingerprintOne(id);
    const first = this.#approvals.get(key);
    if (!first) this.#approvals.set(key, { parameters, record: place.record });
    else if (first.parameters !== parameters) {
      this.#report(
        'approval-mismatch',
        place,
        `the approval is one that record ${first.record} gave for other parameters`,
      );
    }
    if (this.#approvals.size > MAX_TRACKED) this.#approvals.delete(this.#oldestApprovals.next().value!);
  }

  #reviewOutcome({ event_type, task_id, action, outcome }: JsonObject, place: RecordLocation): void {
    const state = typeof outcome === 'string' ? outcome : fieldOf(outcome, 'state');
    const isUnderWay = OPEN_STATES.includes(state);
    const isRequest = state === 'requested' || (event_type === 'action.requested' && isUnderWay);
    if (!isRequest && (this.#openCount === 0 || isUnderWay)) return;
    const key = isJsonObject(action)
      ? fingerprint(task_id, action.verb, action.resource)
      : fingerprint(task_id, action);
    if (!isRequest) return void this.#closeRequest(key);

    this.#openRequests.set(key, this.#openRequests.get(key) ?? []);
    this.#openRequests.get(key)!.push(place);
    if (++this.#openCount <= MAX_TRACKED) return;
    const dropped = this.#closeRequest(this.#openRequests.keys().next().value!)!;
    this.#report(
      'no-outcome',
      dropped,
      `an action is requested, and had no outcome when ${MAX_TRACKED} others were open`,
    );
  }

  #closeRequest(key: string): RecordLocation | undefined {
    const places = this.#openRequests.get(key);
    if (!places) return undefined;
    if (places.length === 1) this.#openRequests.delete(key);
    this.#openCount--;
    return places.shift();
  }
}
