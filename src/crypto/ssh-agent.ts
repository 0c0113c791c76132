import { createHash } from 'node:crypto';
import { connect } from 'node:net';
import { AnchorlogError } from '../../proofs/errors.js';

// The client's side of the ssh-agent protocol, RFC 9987, as far as listing keys and signing with Ed25519 need it. Each
// request has a connection of its own, so a late answer is never taken for that of another request, and an agent that
// was restarted is found at once. Messages never name the socket's path, because the servers' callers see them.

export const ED25519 = 'ssh-ed25519';
/** A server holds a shared store's write lock while it waits, and may be evicted after five seconds. */
export const ANSWER_MS = 3000;

const [FAILURE, REQUEST_IDENTITIES, IDENTITIES_ANSWER, SIGN_REQUEST, SIGN_RESPONSE] = [5, 11, 12, 13, 14];
const MAX_ANSWER_BYTES = 256 * 1024;

/** The agent gave no signature. Nothing has changed, and a later attempt may work. */
export class SignerAway extends AnchorlogError {
  readonly isTimeout: boolean;

  constructor(what: string, { isTimeout = false } = {}) {
    super('signer-away', `ssh-agent ${what}`);
    this.isTimeout = isTimeout;
  }
}

const malformedAnswer = (): SignerAway => new SignerAway('gave a malformed answer');

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** RFC 4251's `string`, which also frames a whole message. */
function sshString(...parts: Uint8Array[]): Buffer {
  return Buffer.concat([uint32(parts.reduce((total, { length }) => total + length, 0)), ...parts]);
}

/** Splits bytes that are nothing but strings, taking each only when it is asked for. */
function* sshStrings(bytes: Buffer): Generator<Buffer> {
  while (bytes.length > 0) {
    const end = bytes.length < 4 ? Infinity : 4 + bytes.readUInt32BE();
    if (end > bytes.length) throw malformedAnswer();
    yield bytes.subarray(4, end);
    bytes = bytes.subarray(end);
  }
}

/** RFC 8709, section 4. */
const keyBlob = (publicKey: Uint8Array): Buffer =>
  Buffer.concat([Buffer.from(ED25519), publicKey].map((one) => sshString(one)));

const fingerprintOfBlob = (blob: Buffer): string =>
  `SHA256:${createHash('sha256').update(blob).digest('base64').replace(/=$/, '')}`;

/** An Ed25519 key's name, as `ssh-add -l` prints it. */
export function fingerprintOf(publicKey: Uint8Array): string {
  return fingerprintOfBlob(keyBlob(publicKey));
}

/** Sends one message to the agent at `SSH_AUTH_SOCK`, and returns its answer, which starts with its type. */
function exchange(...message: Uint8Array[]): Promise<Buffer> {
  const path = process.env.SSH_AUTH_SOCK;
  if (!path) return Promise.reject(new SignerAway('cannot be found, because SSH_AUTH_SOCK is not set'));
  const socket = connect({ path });
  let timer: NodeJS.Timeout;
  return new Promise<Buffer>((resolve, reject) => {
    const giveUp = (): void => reject(new SignerAway(`gave no answer in ${ANSWER_MS / 1000} s`, { isTimeout: true }));
    // If it was this thread that stalled, the answer is waiting, and is read before the next immediate.
    timer = setTimeout(() => setImmediate(giveUp), ANSWER_MS);
    let received = Buffer.of();
    socket.on('data', (chunk: Buffer) => {
      received = Buffer.concat([received, chunk]);
      if (received.length < 4) return;
      const length = received.readUInt32BE();
      if (length > MAX_ANSWER_BYTES) reject(malformedAnswer());
      else if (received.length >= 4 + length) resolve(received.subarray(4, 4 + length));
    });
    socket.on('error', ({ code }: NodeJS.ErrnoException) =>
      reject(new SignerAway(`cannot be reached at SSH_AUTH_SOCK (${code})`)),
    );
    socket.on('close', () => reject(new SignerAway('closed the connection without an answer')));
    socket.write(sshString(...message));
  }).finally(() => {
    clearTimeout(timer);
    socket.destroy();
  });
}

/** Finds a key in the agent. Its `publicKey` means something only if its type is Ed25519. */
export async function findKey(fingerprint: string): Promise<{ type: string; publicKey: Buffer } | undefined> {
  const answer = await exchange(Buffer.of(REQUEST_IDENTITIES));
  if (answer[0] === FAILURE) return undefined;
  if (answer[0] !== IDENTITIES_ANSWER) throw malformedAnswer();
  // After the type and the count, keys and their comments take turns.
  const blobs = [...sshStrings(answer.subarray(5))].filter((_, at) => at % 2 === 0);
  const blob = blobs.find((one) => fingerprintOfBlob(one) === fingerprint);
  if (!blob) return undefined;
  const [type, publicKey] = sshStrings(blob);
  if (!type || !publicKey) throw malformedAnswer();
  return { type: type.toString(), publicKey };
}

/** Returns what the agent says is the key's signature. The caller must verify it. */
export async function requestSignature(publicKey: Uint8Array, message: Uint8Array): Promise<Buffer> {
  const noFlags = uint32(0);
  const answer = await exchange(Buffer.of(SIGN_REQUEST), sshString(keyBlob(publicKey)), sshString(message), noFlags);
  if (answer[0] === FAILURE)
    throw new SignerAway(`refused to sign; it may be locked, or lack the key ${fingerprintOf(publicKey)}`);
  if (answer[0] !== SIGN_RESPONSE) throw malformedAnswer();
  // RFC 8709, section 6.
  const [encoded = Buffer.of()] = sshStrings(answer.subarray(1));
  const [type, signature] = sshStrings(encoded);
  if (type?.toString() !== ED25519 || signature?.length !== 64) throw malformedAnswer();
  return signature;
}
