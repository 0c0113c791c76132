import { hexToBytes, toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { RecordError, type ByteStream } from '../profiles/profile.js';
import { sortFolder, type Claim, type FolderFile, type Skipped } from './folder.js';
import { judge, type ChainOptions, type ChainRules, type Onlooker } from './judge.js';
import { doubtAsOf } from './outcome.js';
import type { Report } from './report.js';
import { forEachChain, testimonyOfAbsence, type Roll } from './roll.js';
import { OTHERS_NOT_CHECKED } from './scope.js';
import { takeTestimony, type Testimony } from './testimony.js';

export interface FolderOptions extends ChainRules, Onlooker {
  tenant: string;
  /** Called as each file is settled. */
  onProgress?: (done: number, total: number) => void;
}

export type ChainReport = Report & { files: string[] };

/** Gives each chain in a folder its verdict, from one file or from several that follow each other. */
export class FolderChains {
  readonly chains: ChainReport[] = [];
  readonly skipped: Skipped[] = [];
  /** The tags of the chains that got a verdict. */
  readonly found = new Set<string>();

  readonly #roll: Roll;
  readonly #roster: Set<string>;
  /** The tags of the chains that the rosters show to have begun after the as-of time. */
  readonly #later: Set<string>;
  readonly #options: FolderOptions;
  /** The files that go on from another, by the head that they follow. */
  readonly #sequels = new Map<string, Claim[]>();
  readonly #settled = new Set<Claim>();
  /** The tags of the chains that were not read to their end. */
  readonly #brokenOff = new Set<string>();

  constructor(roll: Roll, options: FolderOptions) {
    this.#roll = roll;
    this.#roster = new Set(roll.tags);
    const listing = roll.answers.all.filter(({ roster }) => roster.chains > 0);
    const hadTenant = roll.panel.asOf !== undefined && !doubtAsOf(roll.panel, listing, 'a chain of this tenant');
    this.#later = new Set(hadTenant && roll.complete ? roll.tags.slice(roll.required) : []);
    this.#options = options;
  }

  async read(files: readonly FolderFile[]): Promise<void> {
    const { claims, skipped } = await sortFolder(files, this.#options.tenant, this.#roster);
    for (const file of skipped) this.skipped.push(file);
    for (const claim of claims) {
      if (claim.follows === undefined) continue;
      if (!this.#sequels.has(claim.follows)) this.#sequels.set(claim.follows, []);
      this.#sequels.get(claim.follows)!.push(claim);
    }
    const judgeAll = (firsts: readonly Claim[]): Promise<void> =>
      forEachChain(firsts, async (first) => {
        const testimony = { ...(await this.#hear(first)), beganLater: this.#later.has(first.tag) };
        // A part that is there twice may differ from its twin, so the chain is read again until each had its turn.
        while (await this.#judge(first, testimony));
        this.#options.onProgress?.(this.#settled.size, claims.length);
      });
    await judgeAll(claims.filter(({ follows }) => follows === undefined));

    // A file that goes on from a head at which no other ends is judged by itself, and fails, unless the fault is known.
    this.#sequels.clear();
    const strays = claims.filter((claim) => !this.#settled.has(claim));
    for (const { file } of strays.filter(({ tag }) => this.#brokenOff.has(tag))) {
      this.skipped.push({ file: file.path, reason: 'its chain breaks off before this part' });
    }
    await judgeAll(strays.filter(({ tag }) => !this.#brokenOff.has(tag)));
  }

  #hear({ tag }: Claim): Promise<Testimony> {
    const isAbsent = !this.#roster.has(tag) && this.#roll.whole && this.#roll.complete;
    const bytes = hexToBytes(tag);
    return isAbsent ? testimonyOfAbsence(this.#roll, bytes) : takeTestimony(this.#roll.panel, bytes);
  }

  /** @returns whether reading again would reach a part that has not been read. */
  async #judge(first: Claim, testimony: Testimony): Promise<boolean> {
    const [sequels, settled] = [this.#sequels, this.#settled];
    const settledBefore = settled.size;
    const parts = new Set<Claim>();
    const passed: Claim[][] = [];
    let head: Uint8Array | undefined;

    function* eachPart(): Generator<{ name: string; bytes: ByteStream }> {
      for (let part: Claim | undefined = first; part && !parts.has(part);) {
        parts.add(part);
        settled.add(part);
        yield { name: part.file.path, bytes: part.file.open() };
        const twins: Claim[] = (head && sequels.get(toHex(head))) ?? [];
        passed.push(twins);
        part = twins.find((twin) => !settled.has(twin)) ?? twins[0];
      }
    }
    const onRecord = (latest: Uint8Array): void => void (head = latest);
    const options = { ...this.#options, chain: first.chain, onRecord };
    const report = await judge({ files: eachPart() }, testimony, options).catch((error: unknown) => {
      if (!(error instanceof AnchorlogError)) throw error;
      return judgeUnreadable(error, testimony, options);
    });
    const not_checked = report.not_checked.filter((sentence) => sentence !== OTHERS_NOT_CHECKED);
    const files = [...parts.add(first)].map(({ file }) => file.path);
    this.chains.push({ ...report, not_checked, files });
    this.found.add(first.tag);
    settled.add(first);
    if (passed.length < Math.max(1, parts.size)) this.#brokenOff.add(first.tag);
    return settled.size > settledBefore && passed.some((twins) => twins.some((twin) => !settled.has(twin)));
  }
}

/** A file of a chain fails if it cannot be read: skipped, it could say anything beside a good copy. */
async function judgeUnreadable({ message }: Error, testimony: Testimony, options: ChainOptions): Promise<Report> {
  const report = await judge([], testimony, options, {
    read: () => Promise.reject(new RecordError('schema', message, 1)),
  });
  return { ...report, detail: `A file of this chain cannot be read: ${message}.`, divergence: null };
}
