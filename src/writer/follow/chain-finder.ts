import { isChainName } from '../../../proofs/anchor/names.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { identifyChain, type ChainKind } from '../../client/anchoring/target.js';
import { ignoreForbidden, isOutage } from '../../client/http.js';
import { fetchStoredAnchor } from '../../client/stored-history.js';
import { sourceOf } from '../anchoring.js';
import { Moved, signatureOf, type RunContext, type TrailFiles } from './context.js';
import type { Family, SeenFile } from './scanner.js';
import { useSeen } from './seen-file.js';

/** What is known of a file. `kind` is absent if it has no whole record yet, or was refused. */
interface Identity {
  kind?: ChainKind;
  isRefused?: boolean;
  size: number;
  signature: string;
}

/** Finds the chain of each file: the one that its records name, or else that of its family. */
export class ChainFinder {
  /** Whether a file moved while it was looked at. */
  isUnsettled = false;
  readonly #context: RunContext;
  readonly #onRefusal: (path: string, error: unknown) => void;
  readonly #byFamily = new Map<string, ChainKind>();
  #byFile = new Map<string, Identity>();
  #last?: { families: readonly Family[]; found: Map<string, TrailFiles> };

  constructor(context: RunContext, onRefusal: (path: string, error: unknown) => void) {
    this.#context = context;
    this.#onRefusal = onRefusal;
  }

  /** Groups the files by chain. */
  async find(families: readonly Family[]): Promise<Map<string, TrailFiles>> {
    if (this.#last?.families === families) return this.#last.found;
    this.isUnsettled = false;
    const known = this.#byFile;
    const identities = new Map<string, Identity>();
    const found = new Map<string, TrailFiles>();
    const add = (kind: ChainKind, family: Family, files: SeenFile[]): void => {
      const others = found.get(kind.chain)?.files;
      const all = others
        ? [...others, ...files].sort((a, b) => Number(b.isLive) - Number(a.isLive) || b.mtimeMs - a.mtimeMs)
        : files;
      found.set(kind.chain, { kind, family, files: all });
    };
    const identify = async (family: Family, file: SeenFile): Promise<ChainKind | undefined> => {
      const before = known.get(file.id);
      // A file that has only grown still starts as it did.
      const isSame =
        before &&
        (before.signature === signatureOf(file) || ((before.kind ?? before.isRefused) && file.size > before.size));
      const identity = isSame ? before : await this.#context.limit(() => this.#identify(family, file));
      identities.set(file.id, { ...identity, size: file.size, signature: identity.signature && signatureOf(file) });
      return identity.kind;
    };

    const all = families.map(async (family) => {
      const kinds = new Map<SeenFile, ChainKind>();
      for (const file of this.#byFamily.has(family.name) ? [] : family.files) {
        const kind = await identify(family, file);
        if (kind?.isNamedByRecords) kinds.set(file, kind);
        else if (kind && kinds.size === 0) this.#byFamily.set(family.name, kind);
        if (this.#byFamily.has(family.name) || identities.get(file.id)!.isRefused) break;
      }
      const shared = this.#byFamily.get(family.name);
      if (shared && family.files.length > 0) add(shared, family, family.files);
      for (const [file, kind] of this.#worthAnchoring(kinds)) add(kind, family, [file]);
    });
    for (const one of await Promise.allSettled(all)) if (one.status === 'rejected') throw one.reason;
    this.#byFile = identities;
    this.#last = { families, found };
    return found;
  }

  /**
   * A rotated file that the user did not name may hold another chain. A follower anchors that too, unless it is older
   * than all that was ever anchored.
   */
  *#worthAnchoring(kinds: ReadonlyMap<SeenFile, ChainKind>): Generator<[SeenFile, ChainKind]> {
    const given = new Set(Array.from(kinds, ([{ isGiven }, { chain }]) => isGiven && chain));
    let isAdopted = false;
    for (const [file, kind] of [...kinds].reverse()) {
      isAdopted ||= kind.anchoredAs !== undefined || file.mtimeMs > this.#context.startedAt;
      if (given.has(kind.chain) || (isAdopted && this.#context.options.stop)) yield [file, kind];
    }
  }

  async #identify(family: Family, file: SeenFile): Promise<Identity> {
    const { options, targets } = this.#context;
    const seen = { size: file.size, signature: signatureOf(file) };
    try {
      // With `olddir`, the live file may be absent for a while, and only the log can tell whose these files are.
      const isAnchored = async (chain?: string): Promise<boolean> =>
        isChainName(chain) && (await fetchStoredAnchor(targets.connection, chain).catch(ignoreForbidden)) !== undefined;
      const isOther = (await isAnchored(family.otherName)) && !(await isAnchored(family.name));
      const name = isOther ? family.otherName : family.name;
      const kind = await useSeen(file, options.encoding, (open) =>
        identifyChain(sourceOf(open, name), targets.connection, options),
      );
      return { ...seen, kind };
    } catch (error) {
      this.isUnsettled ||= error instanceof Moved;
      if (error instanceof Moved) return { ...seen, signature: '' };
      if (!file.isGiven && error instanceof AnchorlogError && !isOutage(error)) return seen;
      this.#onRefusal(file.path, error);
      return { ...seen, isRefused: true };
    }
  }
}
