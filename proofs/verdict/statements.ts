import type { Statement } from '../anchor/statement.js';
import { isSameTree } from '../merkle/check.js';
import { parseCheckpoint } from '../tlog/checkpoint.js';
import { noteKeyOf, signsStatuses, type SignatureCheck } from '../tlog/keys.js';
import { checkSignatures, parseNote } from '../tlog/note.js';
import { logKeys, type Policy } from '../tlog/policy.js';
import { checkLogSignature, type CheckedCheckpoint } from '../tlog/trust.js';
import { Fault } from './faults.js';
import type { Evidence, Question, Server, SignedAnswer } from './inputs.js';

/** Many answers share a checkpoint, and a signature is the costliest thing to check. */
const REMEMBERED_CHECKPOINTS = 256;

/** What every step of a decision works from. */
export interface Context {
  question: Question;
  evidence: Evidence;
  checker: StatementChecker;
}

/** A server's status or roster, once it is checked. */
export interface Answer {
  server: Server;
  checkpoint: CheckedCheckpoint;
  /** On the server's clock; Infinity if it answers a fresh nonce. */
  madeAt: number;
  /** Absent for an answer that a scan worked out. */
  signed?: SignedAnswer;
}

/** @param signatureCheck a faster equal of the portable one, for the answers about many chains. */
export function createContext(question: Question, evidence: Evidence, signatureCheck?: SignatureCheck): Context {
  return { question, evidence, checker: new StatementChecker(question, evidence, signatureCheck) };
}

/** Checks what all signed statements have in common: who signed, of which log, and in answer to which nonce. */
export class StatementChecker {
  readonly policy: Policy;
  readonly origin: string;
  /** The log, and then the policy's witnesses. */
  readonly servers: readonly Server[];
  readonly #asked: Pick<Evidence, 'nonce' | 'isFresh'>;
  readonly #signatureCheck: SignatureCheck | undefined;
  readonly #checkpoints = new Map<string, CheckedCheckpoint>();

  constructor(
    { policy, origin }: Pick<Question, 'policy' | 'origin'>,
    asked: Pick<Evidence, 'nonce' | 'isFresh'>,
    signatureCheck?: SignatureCheck,
  ) {
    this.policy = policy;
    this.origin = origin;
    this.servers = [
      { name: origin, keys: logKeys(policy, origin) },
      ...policy.witnesses.map((witness) => {
        return { name: witness.name, witness, keys: signsStatuses(witness.key) ? [noteKeyOf(witness.key)] : [] };
      }),
    ];
    this.#asked = asked;
    this.#signatureCheck = signatureCheck;
  }

  checkNote<Claim extends Statement>(server: Server, signed: string, parse: (text: string) => Claim): Claim {
    const note = parseNote(signed, 'its answer');
    if (checkSignatures(note, server.keys, this.#signatureCheck).size === 0) throw new Fault('wrong-key');
    const claim = parse(note.text);
    if (claim.origin !== this.origin) throw new Fault('other-log');
    if (claim.nonce !== this.#asked.nonce) throw new Fault('other-nonce');
    return claim;
  }

  /** For a note that comes with its checkpoint. */
  checkAnswer<Claim extends Statement & { asOf?: number }>(
    server: Server,
    signed: SignedAnswer & { asOf?: number },
    parse: (text: string) => Claim,
  ): Answer & { claim: Claim } {
    const claim = this.checkNote(server, signed.note, parse);
    if (claim.asOf !== signed.asOf) throw new Fault('other-time');
    const checkpoint = this.checkCheckpoint(signed.checkpoint);
    if (!isSameTree(checkpoint, claim)) throw new Fault('other-tree');
    return { server, claim, checkpoint, signed, madeAt: this.#asked.isFresh ? Infinity : claim.time };
  }

  /** @throws unless this log signed it. */
  checkCheckpoint(note: string): CheckedCheckpoint {
    const checkpoint =
      this.#checkpoints.get(note) ?? checkLogSignature(parseCheckpoint(note), this.policy, this.#signatureCheck);
    if (checkpoint.origin !== this.origin) throw new Fault('other-log');
    if (this.#checkpoints.size >= REMEMBERED_CHECKPOINTS) this.#checkpoints.clear();
    this.#checkpoints.set(note, checkpoint);
    return checkpoint;
  }
}
