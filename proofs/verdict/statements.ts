import type { Statement } from '../anchor/statement.js';
import { isSameTree } from '../merkle/check.js';
import { parseCheckpoint } from '../tlog/checkpoint.js';
import { noteKeyOf, signsStatuses, type SignatureCheck, type VerifierKey } from '../tlog/keys.js';
import { checkSignatures, parseNote, type Note } from '../tlog/note.js';
import { logKeys, type Policy } from '../tlog/policy.js';
import { checkLogSignature, type CheckedCheckpoint } from '../tlog/trust.js';
import { AnswerFault } from './faults.js';
import type { Evidence, Question, Server, SignedAnswer } from './inputs.js';

/** The size of the cache of checked checkpoints. Many answers share one, and signatures are the costliest check. */
const MAX_CACHED_CHECKPOINTS = 256;

/** A server's status or roster, once it is checked. */
export interface CheckedAnswer {
  server: Server;
  checkpoint: CheckedCheckpoint;
  /** When the answer was signed, on the server's clock. Infinity if it carries a nonce made for this check. */
  madeAt: number;
  /** Absent for an answer that a scan worked out. */
  signed?: SignedAnswer;
}

/**
 * Checks what statuses, rosters and timelines have in common: that the server's key in the policy signed the statement,
 * that it is about this log, and that it carries this check's nonce.
 */
export class StatementChecker {
  readonly policy: Policy;
  readonly origin: string;
  /** The log, and then the policy's witnesses. */
  readonly servers: readonly Server[];
  readonly #query: Pick<Evidence, 'nonce' | 'isFresh'>;
  readonly #signatureCheck: SignatureCheck | undefined;
  readonly #checkpoints = new Map<string, CheckedCheckpoint>();

  constructor(
    { policy, origin }: Pick<Question, 'policy' | 'origin'>,
    query: Pick<Evidence, 'nonce' | 'isFresh'>,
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
    this.#query = query;
    this.#signatureCheck = signatureCheck;
  }

  /** Checks a statement's signature, origin and nonce, and returns it parsed. */
  checkNote<Claim extends Statement>(server: Server, signed: string, parse: (text: string) => Claim): Claim {
    const note = parseNote(signed, 'its answer');
    if (this.checkSignatures(note, server.keys).size === 0) throw new AnswerFault('wrong-key');
    const claim = parse(note.text);
    if (claim.origin !== this.origin) throw new AnswerFault('other-log');
    if (claim.nonce !== this.#query.nonce) throw new AnswerFault('other-nonce');
    return claim;
  }

  /** Checks a status or a roster, and that the log signed a checkpoint of the tree which it names. */
  checkAnswer<Claim extends Statement & { asOf?: number }>(
    server: Server,
    signed: SignedAnswer & { asOf?: number },
    parse: (text: string) => Claim,
  ): CheckedAnswer & { claim: Claim } {
    const claim = this.checkNote(server, signed.note, parse);
    if (claim.asOf !== signed.asOf) throw new AnswerFault('other-time');
    const checkpoint = this.checkCheckpoint(signed.checkpoint);
    if (!isSameTree(checkpoint, claim)) throw new AnswerFault('other-tree');
    return { server, claim, checkpoint, signed, madeAt: this.#query.isFresh ? Infinity : claim.time };
  }

  checkSignatures(note: Note, keys: readonly VerifierKey[]): ReturnType<typeof checkSignatures> {
    return checkSignatures(note, keys, this.#signatureCheck);
  }

  /** Checks that this log signed the checkpoint, and finds its cosigners. It does not require a quorum. */
  checkCheckpoint(note: string): CheckedCheckpoint {
    const checkpoint =
      this.#checkpoints.get(note) ?? checkLogSignature(parseCheckpoint(note), this.policy, this.#signatureCheck);
    if (checkpoint.origin !== this.origin) throw new AnswerFault('other-log');
    if (this.#checkpoints.size >= MAX_CACHED_CHECKPOINTS) this.#checkpoints.clear();
    this.#checkpoints.set(note, checkpoint);
    return checkpoint;
  }
}
