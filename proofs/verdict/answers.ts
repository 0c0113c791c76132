import { readAnchorOf } from '../anchor/history.js';
import type { HashedAnchor } from '../anchor/leaf.js';
import { parseStatus, type Question, type Status } from '../anchor/status.js';
import { equalBytes } from '../encoding.js';
import { AnchorlogError, malformed, messageOf } from '../errors.js';
import { isJsonObject } from '../json/strict.js';
import { isSameTree } from '../merkle/check.js';
import { parseCheckpoint, type Checkpoint } from '../tlog/checkpoint.js';
import { checkProofPath, parseInclusionProof } from '../tlog/inclusion-proof.js';
import { noteKeyOf, type VerifierKey } from '../tlog/keys.js';
import { checkSignatures, parseNote } from '../tlog/note.js';
import { logKeys, type Policy, type PolicyWitness } from '../tlog/policy.js';
import { checkLogSignature, type CheckedCheckpoint } from '../tlog/trust.js';

/** A way to reach the log or a mirror. Nothing that it returns is believed before it is checked. */
export interface Source {
  /** The parsed JSON of `GET v1/status/<tag>`. */
  status(tag: Uint8Array, question: Question): Promise<unknown>;
  /** The body of `GET v1/history/<tag>`. */
  history(tag: Uint8Array, after: number): Promise<Uint8Array>;
}

/** Gives the way to reach a witness, or the log if `witness` is absent; undefined if there is none. */
export type SourceFinder = (origin: string, witness?: PolicyWitness) => Source | undefined;

/** The log or one witness. */
export interface Party {
  /** The policy's name for a witness; the origin for the log. */
  name: string;
  witness?: PolicyWitness;
  /** What its statuses are signed with. */
  keys: VerifierKey[];
  source?: Source;
}

export interface Inquiry {
  policy: Policy;
  origin: string;
  tag: Uint8Array;
  nonce: string;
  asOf?: number;
}

export interface Answer {
  party: Party;
  status: Status;
  checkpoint: CheckedCheckpoint;
  latest?: HashedAnchor & { index: number };
}

export interface Answers {
  /** Every valid answer, also from a party that answered one question of two. */
  all: Answer[];
  /** Those who answered every question. */
  answered: Party[];
  silent: { party: Party; cause: string }[];
}

export function partiesOf(policy: Policy, origin: string, findSource: SourceFinder): Party[] {
  const witnesses = policy.witnesses.map((witness) => ({
    name: witness.name,
    witness,
    keys: [noteKeyOf(witness.key)],
    source: findSource(origin, witness),
  }));
  return [{ name: origin, keys: logKeys(policy, origin), source: findSource(origin) }, ...witnesses];
}

export function anchoredLength({ latest }: Answer): number {
  return latest?.anchor.length ?? 0;
}

/** Asks every party side by side for the chain's status now and, if there is one, at `asOf`. */
export async function gatherAnswers(parties: readonly Party[], inquiry: Inquiry): Promise<Answers> {
  const times = inquiry.asOf === undefined ? [undefined] : [undefined, inquiry.asOf];
  const outcomes = await Promise.all(
    parties.map((party) => Promise.allSettled(times.map((asOf) => ask(party, { ...inquiry, asOf })))),
  );
  const answers: Answers = { all: [], answered: [], silent: [] };
  parties.forEach((party, position) => {
    const results = outcomes[position]!;
    answers.all.push(...results.filter((result) => result.status === 'fulfilled').map(({ value }) => value));
    const failure = results.find((result) => result.status === 'rejected');
    if (failure) answers.silent.push({ party, cause: messageOf(failure.reason) });
    else answers.answered.push(party);
  });
  return answers;
}

async function ask(party: Party, inquiry: Inquiry): Promise<Answer> {
  if (!party.source) throw new AnchorlogError('unreachable', 'no URL is known for it');
  const { tag, nonce, asOf } = inquiry;
  return checkAnswer(await party.source.status(tag, { nonce, asOf }), party, inquiry);
}

function checkAnswer(response: unknown, party: Party, inquiry: Inquiry): Answer {
  if (!isJsonObject(response) || typeof response.status !== 'string' || typeof response.checkpoint !== 'string') {
    throw malformed('its answer holds no status and checkpoint');
  }
  const note = parseNote(response.status, 'the status');
  if (checkSignatures(note, party.keys).size === 0) {
    throw new AnchorlogError('bad-signature', 'the status is not signed by its key in the policy');
  }
  const status = parseStatus(note.text);
  if (status.origin !== inquiry.origin) throw malformed('the status is about another log');
  if (!equalBytes(status.tag, inquiry.tag)) throw malformed('the status is about another chain');
  if (status.nonce !== inquiry.nonce) throw malformed('the status does not carry our nonce, so it may be an old one');
  if (status.asOf !== inquiry.asOf) throw malformed('the status is as of another time');

  const checkpoint = checkLogSignature(parseCheckpoint(response.checkpoint), inquiry.policy);
  requireSameTree(checkpoint, status, 'the checkpoint');
  if (!status.latest) return { party, status, checkpoint };

  if (typeof response.proof !== 'string') throw malformed('the status comes with no proof of its latest anchor');
  const proof = parseInclusionProof(response.proof);
  requireSameTree(proof.checkpoint, status, 'the proof');
  const latest = readAnchorOf(inquiry.tag, checkProofPath(proof));
  if (!equalBytes(latest.hash, status.latest)) throw malformed('the proof is of another anchor than the status names');
  return { party, status, checkpoint, latest: { ...latest, index: proof.index } };
}

function requireSameTree(checkpoint: Checkpoint, status: Status, what: string): void {
  if (checkpoint.origin !== status.origin || !isSameTree(checkpoint, status)) {
    throw malformed(`${what} is of another tree than the status`);
  }
}
