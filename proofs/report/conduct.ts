import { sha256 } from '#hash';
import { toBase64 } from '../encoding.js';
import { quote } from '../errors.js';
import { canonicalJson } from '../json/canonical.js';
import { isJsonObject, type JsonObject } from '../json/strict.js';
import type { Finding } from '../profiles/profile.js';

/** How many approvals, and how many requests without an outcome, are remembered. */
const REMEMBERED = 10_000;
/** States that leave a request open. Any other is its outcome. */
const UNDER_WAY: unknown[] = ['proposed', 'requested', 'pending', 'accepted', undefined];

interface Place {
  record: number;
  line: number;
}

function fieldOf(value: unknown, field: string): unknown {
  return (isJsonObject(value) ? value[field] : undefined) ?? undefined;
}

/** Of bounded size, whatever the values. It starts with a bracket. */
function fingerprint(...values: readonly unknown[]): string {
  const text = canonicalJson(values);
  return text.length <= 200 ? text : `[#${toBase64(sha256(text))}`;
}

/** Short text that cannot be taken for a fingerprint serves as its own. */
function fingerprintOne(value: unknown): string {
  return typeof value === 'string' && value.length <= 200 && !value.startsWith('[') ? value : fingerprint(value);
}

/** Why a recorder may lack records, by the `reason` of its `recording.failed`. An outage alone loses none. */
const LOSSES = new Map<unknown, string>([
  ['lost', 'its last process ended with records unwritten'],
  ['torn-record', 'a record was half written, and was set aside'],
  ['file-changed', 'something else changed its file'],
  ['diverged', 'its file contradicts what the log has'],
]);

/** For an event in which a recorder or the log admits that records are missing. */
export function findLoss({ event_type: type, outcome, details }: JsonObject, record: number): Finding | undefined {
  const finding = (what: string): Finding => ({
    code: 'records-lost',
    message: `In record ${record}, ${what}.`,
    record,
  });
  if (type === 'store.restored' && fieldOf(details, 'lost')) return finding('the log says that a restore lost records');
  if (type !== 'recording.failed') return undefined;
  const cause = LOSSES.get(fieldOf(outcome, 'lost') === true ? 'lost' : fieldOf(outcome, 'reason'));
  return cause === undefined ? undefined : finding(`the recorder says that records may be lost: ${cause}`);
}

/** Looks in sound `aat-ref-1` records for what an auditor would ask about. */
export class ConductReview {
  readonly #onFinding: (finding: Finding) => void;
  /** The parameters that each approval first bound. */
  readonly #approvals = new Map<string, { parameters: string; record: number }>();
  /** Kept, because a new iterator would first step over every entry that was deleted. */
  readonly #oldestApprovals = this.#approvals.keys();
  /** By task, verb and resource, the oldest first. */
  readonly #open = new Map<string, Place[]>();
  #openCount = 0;
  #chainId: string | undefined;

  constructor(onFinding: (finding: Finding) => void) {
    this.#onFinding = onFinding;
  }

  review(record: JsonObject, place: Place): void {
    const [formerId, id] = [this.#chainId, (this.#chainId = record.chain_id as string)];
    if (formerId !== undefined && formerId !== id) {
      this.#find('rollover', place, `the chain's ID rolls over from ${quote(formerId)} to ${quote(id)}`);
    }
    const loss = findLoss(record, place.record);
    if (loss) this.#onFinding({ ...loss, ...place });
    if (fieldOf(record.actor, 'type') === 'agent' && fieldOf(record, 'on_behalf_of') === undefined) {
      this.#find('no-principal', place, 'an agent acts, and no "on_behalf_of" says for whom');
    }
    if (isJsonObject(record.approval)) this.#reviewApproval(record.approval, record.action, place);
    this.#reviewOutcome(record, place);
  }

  end(): void {
    const open = [...this.#open.values()].flat().sort((a, b) => a.record - b.record);
    for (const place of open) this.#find('no-outcome', place, 'an action is requested, and no outcome follows');
  }

  #find(code: string, place: Place, what: string): void {
    this.#onFinding({ code, message: `In record ${place.record}, ${what}.`, ...place });
  }

  #reviewApproval(approval: JsonObject, action: unknown, place: Place): void {
    const [id, approved] = [fieldOf(approval, 'approval_id'), fieldOf(approval, 'parameters_digest')];
    const parameters = fingerprintOne(approved);
    if (parameters !== fingerprintOne(fieldOf(action, 'parameters_digest'))) {
      const what = approved === undefined ? 'names no parameters' : "is for other parameters than the action's";
      return this.#find('approval-mismatch', place, `the approval ${what}`);
    }
    if (id === undefined || approved === undefined) return;
    const key = fingerprintOne(id);
    const first = this.#approvals.get(key);
    if (!first) this.#approvals.set(key, { parameters, record: place.record });
    else if (first.parameters !== parameters) {
      this.#find(
        'approval-mismatch',
        place,
        `the approval is one that record ${first.record} gave for other parameters`,
      );
    }
    if (this.#approvals.size > REMEMBERED) this.#approvals.delete(this.#oldestApprovals.next().value!);
  }

  #reviewOutcome({ event_type, task_id, action, outcome }: JsonObject, place: Place): void {
    const state = typeof outcome === 'string' ? outcome : fieldOf(outcome, 'state');
    const isUnderWay = UNDER_WAY.includes(state);
    const isRequest = state === 'requested' || (event_type === 'action.requested' && isUnderWay);
    if (!isRequest && (this.#openCount === 0 || isUnderWay)) return;
    const key = isJsonObject(action)
      ? fingerprint(task_id, action.verb, action.resource)
      : fingerprint(task_id, action);
    if (!isRequest) return void this.#close(key);

    this.#open.set(key, this.#open.get(key) ?? []);
    this.#open.get(key)!.push(place);
    if (++this.#openCount <= REMEMBERED) return;
    const dropped = this.#close(this.#open.keys().next().value!)!;
    this.#find('no-outcome', dropped, `an action is requested, and had no outcome when ${REMEMBERED} others were open`);
  }

  #close(key: string): Place | undefined {
    const places = this.#open.get(key);
    if (!places) return undefined;
    if (places.length === 1) this.#open.delete(key);
    this.#openCount--;
    return places.shift();
  }
}
