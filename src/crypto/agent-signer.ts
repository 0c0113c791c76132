import pLimit, { type LimitFunction } from 'p-limit';
import { utf8ToBytes } from '../../proofs/encoding.js';
import { AnchorlogError, quote, wrongCall } from '../../proofs/errors.js';
import { formatVkey, parseVkey, verifierKey, type KeyType, type VerifierKey } from '../../proofs/tlog/keys.js';
import type { Signer } from '../../proofs/write/note.js';
import { checkWithNode } from './ed25519.js';
import { ANSWER_MS, ED25519, findKey, requestSignature, SignerAway } from './ssh-agent.js';

/** It has no final newline, so it is neither the text of a note nor a cosigned message. */
const TRIAL_MESSAGE = utf8ToBytes('anchorlog/signing-check/v1');

export interface AgentSigner extends Omit<Signer, 'next'> {
  /** Makes a trial signature. @throws `signer-away` */
  check(): Promise<void>;
}

/** Looks up a key by its fingerprint, and gives it a name. */
export async function keyInAgent(name: string, type: KeyType, fingerprint: string): Promise<VerifierKey> {
  if (!/^SHA256:[A-Za-z0-9+/]{43}$/.test(fingerprint))
    throw wrongCall('--ssh-key takes a fingerprint that starts with "SHA256:", as "ssh-add -l" prints it');
  const found = await findKey(fingerprint);
  if (!found) throw new SignerAway(`is locked, or lacks the key ${fingerprint}; see "ssh-add -l"`);
  if (found.type !== ED25519) {
    const what = found.type.startsWith('sk-')
      ? 'is a FIDO security key, which cannot make plain Ed25519 signatures'
      : `is of the type ${quote(found.type)}`;
    throw new AnchorlogError('bad-key', `${fingerprint} ${what}; a server needs a key of the type ${ED25519}`);
  }
  // Parsing refuses a weak key, as every verifier would.
  return parseVkey(formatVkey(verifierKey(name, type, found.publicKey)), type);
}

/**
 * A signer whose private key is in ssh-agent, which it first contacts when it signs. An agent signs one message at a
 * time, and a hardware key slowly. So readers have a queue of their own, and a checkpoint waits for only one of them.
 */
export function agentSigner(key: VerifierKey): AgentSigner {
  const [checkpoints, readers] = [pLimit(1), pLimit(1)];
  /**
   * Set from a time-out until `check` gets an answer. Requests fail at once meanwhile, instead of each holding a lock
   * that other processes need. No refusal and no reader sets it, or one message could stop all signing.
   */
  let timeout: SignerAway | undefined;

  async function signAndVerify(message: Uint8Array): Promise<Uint8Array> {
    const signature = await requestSignature(key.publicKey, message);
    if (!checkWithNode(signature, message, key)) throw new SignerAway('returned a signature that is not valid');
    return signature;
  }

  function noteTimeout(error: unknown): never {
    timeout = error instanceof SignerAway && error.isTimeout ? error : undefined;
    throw error;
  }

  function enqueue(queue: LimitFunction, sign: () => Promise<Uint8Array>): Promise<Uint8Array> {
    const deadline = performance.now() + ANSWER_MS;
    return queue(() => {
      if (timeout) throw timeout;
      if (performance.now() > deadline) throw new SignerAway('is too slow for the requests that wait for it');
      return sign();
    });
  }

  return {
    key,
    sign: (message) => enqueue(checkpoints, () => signAndVerify(message).catch(noteTimeout)),
    signForReader: (message) => enqueue(readers, () => signAndVerify(message)),
    async check() {
      await signAndVerify(TRIAL_MESSAGE).catch(noteTimeout);
      timeout = undefined;
    },
  };
}
