import { randomBytes } from '@noble/hashes/utils.js';
import { NONCE_PATTERN, type Question } from '../anchor/status.js';
import { isCount, toHex } from '../encoding.js';
import { AnchorlogError, malformed, messageOf } from '../errors.js';
import { isJsonObject } from '../json/strict.js';
import { isSameTree } from '../merkle/check.js';
import { parseCheckpoint, type Checkpoint } from '../tlog/checkpoint.js';
import type { SignatureCheck } from '../tlog/keys.js';
import { checkSignatures, parseNote } from '../tlog/note.js';
import { chooseOrigin, type Policy } from '../tlog/policy.js';
import { checkLogSignature, type CheckedCheckpoint } from '../tlog/trust.js';
import { partiesOf, type Party, type SourceFinder } from './parties.js';

/** Many answers share a checkpoint, and a signature is the costliest thing to check. */
const REMEMBERED_CHECKPOINTS = 256;

/** Whom to ask, and how. */
export interface Trust extends Question {
  policy: Policy;
  origin?: string;
  findSource: SourceFinder;
  /** Set if the answers were given earlier, so that the nonce says nothing of their age. */
  recorded?: boolean;
  /** A faster equal of the portable check, for the answers about many chains. */
  signatureCheck?: SignatureCheck;
}

/** What a party said, once it is checked. */
export interface Statement {
  party: Party;
  checkpoint: CheckedCheckpoint;
  asOf?: number;
  /** Unix seconds on the party's clock; Infinity if it was said in answer to a fresh nonce. */
  madeAt: number;
  /** As it came, for a bundle. */
  signed?: { note: string; checkpoint: string; proof?: string };
}

export interface Answers<Answer extends Statement = Statement> {
  /** Every valid answer, also from a party that answered one question of two. */
  all: Answer[];
  /** Those who answered every question. */
  answered: Party[];
  silent: { party: Party; cause: string }[];
}

/** The log and the policy's witnesses, as one verifier questions them. */
export class Panel {
  readonly policy: Policy;
  readonly origin: string;
  readonly parties: readonly Party[];
  readonly nonce: string;
  readonly asOf: number | undefined;
  readonly recorded: boolean;
  /** Unix seconds on the verifier's clock. */
  readonly convenedAt = Math.floor(Date.now() / 1000);
  readonly #signatureCheck: SignatureCheck | undefined;
  readonly #checkpoints = new Map<string, CheckedCheckpoint>();

  /** @throws `bad-argument` */
  constructor({
    policy,
    origin,
    findSource,
    nonce = toHex(randomBytes(16)),
    asOf,
    recorded = false,
    signatureCheck,
  }: Trust) {
    if (!NONCE_PATTERN.test(nonce))
      throw new AnchorlogError('bad-argument', 'a nonce is 16 to 64 lowercase hex digits');
    if (!isCount(asOf ?? 0)) throw new AnchorlogError('bad-argument', 'asOf is not a whole number of Unix seconds');
    this.policy = policy;
    this.origin = chooseOrigin(policy, origin);
    this.parties = partiesOf(policy, this.origin, findSource);
    this.nonce = nonce;
    this.asOf = asOf;
    this.recorded = recorded;
    this.#signatureCheck = signatureCheck;
  }

  /** The same parties, asked only how things stand now. */
  withoutAsOf(): Panel {
    const { policy, origin, nonce, recorded, parties } = this;
    const findSource: SourceFinder = (_origin, witness) => parties.find((party) => party.witness === witness)?.source;
    return new Panel({ policy, origin, nonce, recorded, findSource });
  }

  /** Puts a question to every party side by side: as of now and, if there is one, as of `asOf`. */
  async poll<Answer extends Statement>(
    ask: (party: Party, question: Question) => Promise<Answer>,
  ): Promise<Answers<Answer>> {
    const { nonce, parties } = this;
    const times = this.asOf === undefined ? [undefined] : [undefined, this.asOf];
    const put = async (party: Party, asOf: number | undefined): Promise<Answer> => {
      if (party.keys.length === 0) throw new AnchorlogError('unreachable', 'its ML-DSA-44 key signs no statuses');
      return ask(party, { nonce, asOf });
    };
    const outcomes = await Promise.all(
      parties.map((party) => Promise.allSettled(times.map((asOf) => put(party, asOf)))),
    );
    const answers: Answers<Answer> = { all: [], answered: [], silent: [] };
    parties.forEach((party, position) => {
      const results = outcomes[position]!;
      answers.all.push(...results.filter((result) => result.status === 'fulfilled').map(({ value }) => value));
      const failure = results.find((result) => result.status === 'rejected');
      if (failure) answers.silent.push({ party, cause: messageOf(failure.reason) });
      else answers.answered.push(party);
    });
    return answers;
  }

  /** Checks what statuses and rosters have in common: who signed, for which question, and on which checkpoint. */
  checkStatement<Claim extends Checkpoint & Question & { time: number }>(
    response: unknown,
    party: Party,
    question: Question,
    { kind, parse }: { kind: 'status' | 'roster'; parse: (text: string) => Claim },
  ): Required<Pick<Statement, 'signed'>> & Statement & { claim: Claim } {
    const what = `the ${kind}`;
    const { [kind]: signed, checkpoint: signedCheckpoint, proof } = isJsonObject(response) ? response : ({} as never);
    if (typeof signed !== 'string' || typeof signedCheckpoint !== 'string') {
      throw malformed(`its answer holds no ${kind} and checkpoint`);
    }
    const note = parseNote(signed, what);
    if (checkSignatures(note, party.keys, this.#signatureCheck).size === 0) {
      throw new AnchorlogError('bad-signature', `${what} is not signed by its key in the policy`);
    }
    const claim = parse(note.text);
    if (claim.origin !== this.origin) throw malformed(`${what} is about another log`);
    if (claim.nonce !== question.nonce) throw malformed(`${what} does not carry our nonce, so it may be an old one`);
    if (claim.asOf !== question.asOf) throw malformed(`${what} is as of another time`);

    const checkpoint = this.checkCheckpoint(signedCheckpoint);
    if (!isSameTree(checkpoint, claim)) throw malformed(`the checkpoint is of another tree than ${what}`);
    return {
      party,
      claim,
      checkpoint,
      asOf: claim.asOf,
      madeAt: this.recorded ? claim.time : Infinity,
      signed: { note: signed, checkpoint: signedCheckpoint, proof: typeof proof === 'string' ? proof : undefined },
    };
  }

  /** @throws unless this log signed it. */
  checkCheckpoint(note: string): CheckedCheckpoint {
    const checkpoint =
      this.#checkpoints.get(note) ?? checkLogSignature(parseCheckpoint(note), this.policy, this.#signatureCheck);
    if (checkpoint.origin !== this.origin) throw malformed('the checkpoint is of another log');
    if (this.#checkpoints.size >= REMEMBERED_CHECKPOINTS) this.#checkpoints.clear();
    this.#checkpoints.set(note, checkpoint);
    return checkpoint;
  }
}

/** How two of the checkpoints shown contradict each other, if they do. */
export function findFork(statements: readonly Pick<Statement, 'party' | 'checkpoint'>[]): string | undefined {
  const bySize = new Map<number, (typeof statements)[number]>();
  for (const statement of statements) {
    const { size } = statement.checkpoint;
    const first = bySize.get(size) ?? statement;
    if (!isSameTree(first.checkpoint, statement.checkpoint)) {
      return `${first.party.name} and ${statement.party.name} show different logs of size ${size}, each signed by the log`;
    }
    bySize.set(size, first);
  }
  return undefined;
}
