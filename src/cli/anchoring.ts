import { DigestList } from '../../proofs/anchor/digest-list.js';
import { toHex } from '../../proofs/encoding.js';
import { AnchorlogError, quote } from '../../proofs/errors.js';
import { LINES } from '../../proofs/profiles/lines.js';
import { chooseReader } from '../../proofs/profiles/registry.js';
import { Comparison, type Failure } from '../../proofs/verdict/comparison.js';
import { chainNameOfFile } from '../../proofs/verdict/folder.js';
import { Client, type AnchorRequest, type ChainHead, type ClientOptions, type Receipt } from '../client/client.js';
import { Connection } from '../client/connection.js';
import { HttpError } from '../client/http.js';
import { storedHistory } from '../client/stored-history.js';
import type { ChainFile } from './chain-file.js';
import { wrongCall } from './options.js';

const HEADS_PER_REQUEST = 10_000;
/** Another run may anchor the same file between our reading of its anchors and our request. */
const ATTEMPTS = 3;

export interface AnchorOptions extends ClientOptions {
  chain?: string;
  profile?: string;
  every?: number;
  wait?: 'published' | 'stored';
}

export interface Anchored {
  tenant: string;
  chain: string;
  profile: string;
  records: number;
  /** How many anchors are new. */
  added: number;
  unfinishedLine?: number;
  receipt: Receipt;
}

/** The file is broken, or contradicts its anchors. */
export class Refusal extends AnchorlogError {
  readonly divergence: Failure['divergence'];

  constructor({ reason, detail, divergence }: Omit<Failure, 'reason'> & { reason: string }) {
    super(reason, detail);
    this.divergence = divergence;
  }
}

/** Checks the whole file against the chain's anchors, and only then anchors what is new. @throws `Refusal` */
export async function anchorFile(file: ChainFile, options: AnchorOptions): Promise<Anchored> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await checkAndAnchor(file, options);
    } catch (error) {
      if (!(error instanceof HttpError && error.status === 409)) throw error;
      if (attempt === ATTEMPTS) throw new Refusal({ reason: error.code, detail: error.message, divergence: null });
    }
  }
}

async function checkAndAnchor(file: ChainFile, options: AnchorOptions): Promise<Anchored> {
  const chain = options.chain ?? (await nameInFile(file, options.profile));
  const connection = new Connection(options);
  const { tag, history } = await storedHistory(connection, chain);
  const tenant = await connection.tenant();
  const latest = history.latest?.anchor;
  if (latest && options.profile && options.profile !== latest.profile) {
    const detail = `The chain is anchored as ${quote(latest.profile)}.`;
    throw new Refusal({ reason: 'profile-conflict', detail, divergence: null });
  }

  const heads = new NewHeads(latest?.length ?? 0, options.every);
  const read = new Comparison({
    tenant,
    chain,
    anchored: { tag, anchors: history },
    onRecord: heads.onRecord,
    wholeRecordsOnly: true,
  });
  // Anchoring a record that a power cut could still take back would make the chain look truncated for good.
  await read.read(chooseReader(latest?.profile, options.profile), file.bytes(await file.sync()));
  requireRecords(read, latest?.length ?? 0, file);

  const profile = latest?.profile ?? options.profile ?? read.identity!.profile;
  const client = new Client(options);
  const batch: AnchorRequest[] = [];
  let added = 0;
  for (const head of heads.inOrder()) {
    // The last anchor holds the hashes of those before it, so its receipt is the only one worth waiting for.
    if (batch.length === HEADS_PER_REQUEST) await client.anchor(batch.splice(0), { wait: 'stored' });
    batch.push({ chain, profile, ...head });
    if (head.length > (latest?.length ?? 0)) added++;
  }
  const receipt = await client.anchor(batch, { wait: options.wait });
  return { tenant, chain, profile, records: read.records, added, unfinishedLine: read.unfinishedLine, receipt };
}

function requireRecords(read: Comparison, anchored: number, file: ChainFile): void {
  const failure = read.failure(anchored);
  if (failure) throw new Refusal(failure);
  if (read.records === 0) throw wrongCall(`${file.path} has no whole record, so there is nothing to anchor`);
}

async function nameInFile(file: ChainFile, profile: string | undefined): Promise<string> {
  if (profile === LINES) return chainNameOfFile(file.path);
  const read = new Comparison({});
  async function* firstRecord(): AsyncGenerator<Uint8Array> {
    for await (const chunk of file.bytes()) {
      yield chunk;
      if (read.identity) return;
    }
  }
  await read.read(chooseReader(undefined, profile), firstRecord());
  if (read.identity?.chain !== undefined) return read.identity.chain;
  requireRecords(read, 0, file);
  throw wrongCall(`${file.path} does not name its chain: give --chain`);
}

/** The heads to anchor: every so many records past the latest anchor, and the last. */
class NewHeads {
  readonly #anchored: number;
  readonly #every: number;
  #anchoredHead: ChainHead | null = null;
  #chosen: DigestList | undefined;
  #last: [length: number, head: Uint8Array] | undefined;

  constructor(anchored: number, every = Infinity) {
    this.#anchored = anchored;
    this.#every = every;
  }

  readonly onRecord = (head: Uint8Array, length: number): void => {
    if (length === this.#anchored) this.#anchoredHead = { length, head: toHex(head) };
    const isChosen = length > this.#anchored && length % this.#every === 0;
    if (isChosen) (this.#chosen ??= new DigestList(head.length)).add(length, head);
    this.#last = isChosen ? undefined : [length, head];
  };

  /** With nothing new this is the latest anchor again, which the log answers with its receipt. */
  *inOrder(): Generator<ChainHead & { after: ChainHead | null }> {
    let after = this.#anchoredHead;
    for (const list of [this.#chosen ?? [], this.#last ? [this.#last] : []]) {
      for (const [length, digest] of list) {
        const head = { length, head: toHex(digest) };
        yield { ...head, after };
        after = head;
      }
    }
  }
}
