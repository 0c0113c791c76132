import { createPublicKey, generateKeyPairSync, hash, sign, verify } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { addLog } from '../../dist/witness/folder.js';
import { consistencyPath, hashLeaf, subtreePath, treeHash } from './merkle.js';
import { call } from './servers.js';

// A log's side of tlog-witness and tlog-mirror, and anchors, built from the specifications without our encoders.

export const sha256 = (data) => hash('sha256', data, 'buffer');
export const base64 = (bytes) => Buffer.from(bytes).toString('base64');
const bigEndian = (width, value) => Buffer.from(value.toString(16).padStart(2 * width, '0'), 'hex');
const sized = (bytes) => Buffer.concat([bigEndian(2, bytes.length), bytes]);

export const bundleOf = (leaves) => Buffer.concat(leaves.map(sized));
export const plainLeaves = (count, word = 'leaf') =>
  Array.from({ length: count }, (_, index) => Buffer.from(`${word} ${index}`));

function cborHead(major, value) {
  if (value < 24) return Buffer.of((major << 5) | value);
  const order = [1, 2, 4, 8].findIndex((width) => value < 256 ** width);
  return Buffer.concat([Buffer.of((major << 5) | (24 + order)), bigEndian(2 ** order, value)]);
}

/** `after` is the leaf of the chain's anchor before this one. */
export function anchorLeaf(tag, length, after, profile = 'lines') {
  const bytes = (value) => [cborHead(2, value.length), value];
  return Buffer.concat([
    Buffer.from('\xffanchor\x01', 'latin1'),
    cborHead(4, 5),
    ...bytes(tag),
    cborHead(3, profile.length),
    Buffer.from(profile),
    cborHead(0, length),
    ...bytes(sha256(`commitment ${length}`)),
    ...bytes(after ? hashLeaf(after) : Buffer.alloc(32)),
  ]);
}

const keyId = (name, type, publicKey) =>
  sha256(Buffer.concat([Buffer.from(`${name}\n`), Buffer.of(type), publicKey])).subarray(0, 4);

export function makeKey(name) {
  const pair = generateKeyPairSync('ed25519', { publicKeyEncoding: { type: 'spki', format: 'der' } });
  const publicKey = pair.publicKey.subarray(-32);
  const id = keyId(name, 1, publicKey);
  return {
    vkey: `${name}+${id.toString('hex')}+${base64([1, ...publicKey])}`,
    line: (text) => `— ${name} ${base64([...id, ...sign(null, Buffer.from(text), pair.privateKey)])}\n`,
  };
}

/** The bytes after the key ID and a check of signatures, if `line` is one signature line by this key as this type. */
function openLine(vkey, type, line) {
  const [, name, encoded] = /^([^+]+)\+[0-9a-f]{8}\+(.+)$/.exec(vkey);
  const publicKey = Buffer.from(encoded, 'base64').subarray(1);
  const [, signer, signature = ''] = /^— (\S+) (\S+)\n$/.exec(line) ?? [];
  const bytes = Buffer.from(signature, 'base64');
  if (signer !== name || !bytes.subarray(0, 4).equals(keyId(name, type, publicKey))) return undefined;
  const key = createPublicKey({
    format: 'jwk',
    key: { kty: 'OKP', crv: 'Ed25519', x: publicKey.toString('base64url') },
  });
  return { bytes: bytes.subarray(4), signs: (text) => verify(null, Buffer.from(text), key, bytes.subarray(-64)) };
}

export const isSignedBy = (vkey, text, line) => openLine(vkey, 1, line)?.signs(text) ?? false;

/** The time of a valid cosignature, or 0. */
export function cosignedAt(vkey, text, line) {
  const opened = openLine(vkey, 4, line);
  if (opened?.bytes.length !== 72) return 0;
  const time = Number(opened.bytes.readBigUInt64BE());
  return opened.signs(`cosignature/v1\ntime ${time}\n${text}`) ? time : 0;
}

let logsMade = 0;

export class HandMadeLog {
  constructor(witness, leaves, { origin = `example.com/log${++logsMade}`, key = makeKey(origin) } = {}) {
    Object.assign(this, { witness, leaves, origin, key, hashes: leaves.map(hashLeaf) });
    this.originHash = hash('sha256', origin);
  }

  /** A new log that the witness is told to follow. */
  static async followed(witness, leaves, options = {}) {
    const log = new HandMadeLog(witness, leaves);
    await addLog(witness.folder, log.key.vkey, options);
    return log;
  }

  /** The same origin and key with another history. */
  fork(leaves) {
    return new HandMadeLog(this.witness, leaves, this);
  }

  text(size, root = treeHash(this.hashes.slice(0, size))) {
    return `${this.origin}\n${size}\n${base64(root)}\n`;
  }

  note(size, root) {
    const text = this.text(size, root);
    return `${text}\n${this.key.line(text)}`;
  }

  path(old, size) {
    return consistencyPath(old, this.hashes.slice(0, size));
  }

  checkpointBody(old, size, { path = this.path(old, size), note = this.note(size) } = {}) {
    return `old ${old}\n${path.map((node) => `${base64(node)}\n`).join('')}\n${note}`;
  }

  addCheckpoint(old, size, parts) {
    return call(`${this.witness.url}/add-checkpoint`, { body: this.checkpointBody(old, size, parts) });
  }

  header(start, end, ticket = Buffer.of()) {
    return Buffer.concat([sized(Buffer.from(this.origin)), bigEndian(8, start), bigEndian(8, end), sized(ticket)]);
  }

  packages(start, end) {
    const packages = [];
    for (let from = start - (start % 256); start < end && from < end; from += 256) {
      const to = Math.min(end, from + 256);
      const path = subtreePath(from, to, this.hashes.slice(0, end));
      const leaves = bundleOf(this.leaves.slice(Math.max(start, from), to));
      packages.push(Buffer.concat([leaves, Buffer.of(path.length), ...path]));
    }
    return packages;
  }

  entriesBody(start, end, packages = this.packages(start, end)) {
    return Buffer.concat([this.header(start, end), ...packages]);
  }

  upload(body, headers) {
    return call(`${this.witness.url}/add-entries`, {
      body,
      headers: { 'Content-Type': 'application/octet-stream', ...headers },
    });
  }

  addEntries(start, end, packages) {
    return this.upload(this.entriesBody(start, end, packages));
  }

  /** Whatever the witness's mode needs to cosign `size`. Gives the last answer. */
  async publish(old, size) {
    const answer = await this.addCheckpoint(old, size);
    return answer.status === 200 && answer.text === '' ? this.addEntries(old, size) : answer;
  }

  /** The time of the cosignature on `size` that the answer holds, or 0. */
  cosigned({ status, text }, size) {
    return status === 200 ? cosignedAt(this.witness.vkey, this.text(size), text) : 0;
  }

  read(path, init) {
    return call(`${this.witness.url}/${this.originHash}/${path}`, init);
  }

  async publishedSize() {
    const { status, text } = await this.read('checkpoint');
    return status === 404 ? undefined : Number(text.split('\n')[1]);
  }

  evidence() {
    const folder = join(this.witness.folder, 'evidence', this.originHash);
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names.map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')));
  }
}

export const answerOf = ({ status, headers, text }) => [status, headers.get('Content-Type'), text];
export const mirrorInfo = (status, size, next) => [status, 'text/x.tlog.mirror-info', `${size}\n${next}\n\n`];

/** The status and code of a problem document. */
export function problemOf({ status, headers, json }) {
  return [status, headers.get('Content-Type') === 'application/problem+json' ? json.code : 'no problem document'];
}
