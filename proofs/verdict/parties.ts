import type { Question } from '../anchor/status.js';
import { AnchorlogError } from '../errors.js';
import { noteKeyOf, signsStatuses, type VerifierKey } from '../tlog/keys.js';
import { logKeys, type Policy, type PolicyWitness } from '../tlog/policy.js';
import type { TileId } from '../tlog/tiles.js';

/** A list may take this long, and as much longer as its bytes need at the least rate. */
const PAGES_GRACE_MS = 30_000;
const LEAST_BYTES_PER_MS = 32;

/** The read routes of the log or of a witness. Nothing that they return is believed before it is checked. */
export interface Source {
  /** Parsed JSON. */
  status(tag: Uint8Array, question: Question): Promise<unknown>;
  history(tag: Uint8Array, after: number): Promise<Uint8Array>;
  /** Parsed JSON. */
  roster(tenant: Uint8Array, question: Question): Promise<unknown>;
  tags(tenant: Uint8Array, after: number): Promise<Uint8Array>;
  checkpoint(): Promise<string>;
  tile(tile: TileId): Promise<Uint8Array>;
}

/** Gives the way to reach a witness, or the log if `witness` is absent; undefined if there is none. */
export type SourceFinder = (origin: string, witness?: PolicyWitness) => Source | undefined;

/** The log or one witness. */
export interface Party {
  /** The policy's name for a witness; the origin for the log. */
  name: string;
  witness?: PolicyWitness;
  /** What its statuses and rosters are signed with; none if it can give neither. */
  keys: VerifierKey[];
  source?: Source;
}

export function partiesOf(policy: Policy, origin: string, findSource: SourceFinder): Party[] {
  const witnesses = policy.witnesses.map((witness) => ({
    name: witness.name,
    witness,
    keys: signsStatuses(witness.key) ? [noteKeyOf(witness.key)] : [],
    source: findSource(origin, witness),
  }));
  return [{ name: origin, keys: logKeys(policy, origin), source: findSource(origin) }, ...witnesses];
}

export function sourceOf({ source }: Party): Source {
  if (!source) throw new AnchorlogError('unreachable', 'no URL is known for it');
  return source;
}

export function witnessesAmong(parties: readonly Party[]): PolicyWitness[] {
  return parties.flatMap(({ witness }) => witness ?? []);
}

/** The log is the party with a reason to stall, so it is asked for a list last. */
export function witnessesFirst<T extends { party: Party }>(statements: readonly T[]): T[] {
  return statements.toSorted((a, b) => Number(!a.party.witness) - Number(!b.party.witness));
}

/** Gives up on a party that answers each page just in time, and so would never be done. */
export function paced(pages: (after: number) => Promise<Uint8Array>): (after: number) => Promise<Uint8Array> {
  let deadline = Date.now() + PAGES_GRACE_MS;
  return async (after) => {
    if (Date.now() > deadline) throw new AnchorlogError('unreachable', 'it gives its pages too slowly');
    const page = await pages(after);
    deadline += page.length / LEAST_BYTES_PER_MS;
    return page;
  };
}
