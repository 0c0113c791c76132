import { tenantTag } from '../anchor/names.js';
import { hexToBytes, toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import type { ByteStream } from '../profiles/profile.js';
import { formatTime } from '../time.js';
import type { Policy } from '../tlog/policy.js';
import { sortFolder, type Claim, type FolderFile, type Skipped } from './folder.js';
import { convene, type HearingOptions } from './hearing.js';
import { checkRules, judge, type ChainRules } from './judge.js';
import {
  doubtAge,
  doubtAnswers,
  doubtAsOf,
  failed,
  splitView,
  timeOfVerdict,
  unconfirmed,
  type Outcome,
} from './outcome.js';
import type { SourceFinder } from './parties.js';
import { REASONS, type Report } from './report.js';
import { forEachChain, takeRoll, testimonyOfAbsence, type Roll } from './roll.js';
import { AUTHOR_NOT_CHECKED, describeAnswers, joinScopes, NEVER_CHECKED, OTHERS_NOT_CHECKED } from './scope.js';
import { bestCheckpoint } from './standing.js';
import { takeTestimony } from './testimony.js';

export interface AuditOptions extends ChainRules, HearingOptions {
  policy: Policy;
  tenant: string;
  /** Called as each file is settled. */
  onProgress?: (done: number, total: number) => void;
}

export type ChainReport = Report & { files: string[] };

type Shared =
  'verdict' | 'reason' | 'detail' | 'checkpoint' | 'answered' | 'silent' | 'as_of' | 'checked' | 'not_checked';

export interface AuditReport extends Pick<Report, Shared> {
  tenant: string;
  chains: ChainReport[];
  /** The tags, in hex, of the chains that the roster has and the folder lacks. A tag does not give away its name. */
  missing: string[];
  skipped: Skipped[];
}

/** Reaches one verdict on all of a tenant's chains. @throws `bad-argument` */
export async function judgeFolder(
  files: readonly FolderFile[],
  options: AuditOptions,
  findSource: SourceFinder,
): Promise<AuditReport> {
  const { policy, tenant } = options;
  checkRules(options);
  const roll = await takeRoll(convene(policy, tenant, options, findSource), tenantTag(tenant));
  const audit = new Audit(roll, options);
  await audit.read(files);

  const chains = audit.chains.sort((a, b) => (a.chain! + a.files[0] < b.chain! + b.files[0] ? -1 : 1));
  const missing = await findMissing(roll, audit.found);
  const listed = roll.whole ? [`That each of the ${roll.required} chains on the roster has a file.`] : [];
  const unlisted = roll.whole ? [] : roll.refusals.map((refusal) => `The list of chains from ${refusal}.`);
  return {
    ...decide(
      roll,
      chains,
      missing,
      roll.tags.some((tag) => !audit.found.has(tag)),
      options,
    ),
    tenant,
    chains,
    missing,
    skipped: audit.skipped.sort((a, b) => (a.file < b.file ? -1 : 1)),
    checkpoint: bestCheckpoint(policy, roll.answers.all),
    answered: roll.answers.answered.map(({ name }) => name),
    silent: roll.answers.silent.map(({ party }) => party.name),
    as_of: timeOfVerdict(roll),
    ...joinScopes(describeAnswers(roll, "the tenant's chains"), {
      checked: roll.complete ? listed : [],
      not_checked: [...unlisted, 'Chains that were never anchored.', ...NEVER_CHECKED, AUTHOR_NOT_CHECKED],
    }),
  };
}

class Audit {
  readonly chains: ChainReport[] = [];
  readonly skipped: Skipped[] = [];
  /** The tags of the chains that got a verdict. */
  readonly found = new Set<string>();

  readonly #roll: Roll;
  readonly #roster: Set<string>;
  readonly #options: AuditOptions;
  /** The files that go on from another, by the head that they follow. */
  readonly #sequels = new Map<string, Claim>();
  readonly #settled = new Set<Claim>();

  constructor(roll: Roll, options: AuditOptions) {
    this.#roll = roll;
    this.#roster = new Set(roll.tags);
    this.#options = options;
  }

  async read(files: readonly FolderFile[]): Promise<void> {
    const { claims, skipped } = await sortFolder(files, this.#options.tenant, this.#roster);
    for (const file of skipped) this.skipped.push(file);
    for (const claim of claims) if (claim.follows !== undefined) this.#sequels.set(claim.follows, claim);

    // A file that goes on from a head at which no other ends is judged by itself, and fails.
    for (const round of [claims.filter(({ follows }) => follows === undefined), claims]) {
      const open = round.filter((claim) => !this.#settled.has(claim));
      await forEachChain(open, async (claim) => {
        await this.#judge(claim);
        this.#options.onProgress?.(this.#settled.size, claims.length);
      });
      this.#sequels.clear();
    }
  }

  async #judge(first: Claim): Promise<void> {
    const { chain } = first;
    const tag = hexToBytes(first.tag);
    const isListed = this.#roster.has(first.tag) || !this.#roll.whole || !this.#roll.complete;
    const testimony = await (isListed ? takeTestimony(this.#roll.panel, tag) : testimonyOfAbsence(this.#roll, tag));

    const parts = new Set<Claim>();
    let head: Uint8Array | undefined;
    const sequels = this.#sequels;
    function* eachPart(): Generator<{ name: string; bytes: ByteStream }> {
      for (let part: Claim | undefined = first; part && !parts.has(part); part = head && sequels.get(toHex(head))) {
        parts.add(part);
        yield { name: part.file.path, bytes: part.file.open() };
      }
    }
    try {
      const onRecord = (latest: Uint8Array): void => void (head = latest);
      const report = await judge({ files: eachPart() }, testimony, { ...this.#options, chain, onRecord });
      const not_checked = report.not_checked.filter((sentence) => sentence !== OTHERS_NOT_CHECKED);
      this.chains.push({ ...report, not_checked, files: Array.from(parts, ({ file }) => file.path) });
      this.found.add(first.tag);
    } catch (error) {
      if (!(error instanceof AnchorlogError)) throw error;
      this.skipped.push({ file: ([...parts].at(-1) ?? first).file.path, reason: error.message });
    }
    for (const part of [first, ...parts]) this.#settled.add(part);
  }
}

async function findMissing({ panel, tags, required }: Roll, found: ReadonlySet<string>): Promise<string[]> {
  const missing = new Set(tags.slice(0, required).filter((tag) => !found.has(tag)));
  // Where a signer's clock stepped back, its roster as of a time may list a chain that began after it.
  await forEachChain(panel.asOf === undefined ? [] : [...missing], async (tag) => {
    const testimony = await takeTestimony(panel, hexToBytes(tag));
    if (testimony.complete && testimony.required === 0) missing.delete(tag);
  });
  return [...missing];
}

/** @param lacksSome whether the folder lacks a chain that the tenant has now. */
function decide(
  roll: Roll,
  chains: readonly ChainReport[],
  missing: readonly string[],
  lacksSome: boolean,
  rules: ChainRules,
): Outcome {
  const ofChains = (reason: Report['reason']): Outcome | undefined => {
    const count = chains.filter((chain) => chain.reason === reason).length;
    const { verdict, chain, detail } = chains.find((report) => report.reason === reason) ?? {};
    return verdict && { verdict, reason, detail: `${chain}${count > 1 ? ` and ${count - 1} more` : ''}: ${detail}` };
  };
  const lacking = `The folder lacks ${missing.length} of the ${roll.required} chains that the tenant anchored.`;
  const own = [
    splitView(roll.split),
    missing.length > 0 ? failed('missing-chain', lacking) : undefined,
    doubtAnswers(roll, rules, 'a chain that the folder lacks'),
    roll.whole ? undefined : unconfirmed('no-history', "Nobody gave the full list of the tenant's chains."),
    chains.length > 0
      ? undefined
      : unconfirmed('not-anchored', 'The folder has no chain, and the roster asks for none.'),
    lacksSome
      ? doubtAsOf(
          roll.panel,
          roll.answers.all.filter(({ roster }) => roster.chains > 0),
          'a chain of this tenant',
        )
      : undefined,
    doubtAge(roll, rules),
  ];
  for (const reason of [...REASONS.failed, ...REASONS.unconfirmed]) {
    const outcome = own.find((candidate) => candidate?.reason === reason) ?? ofChains(reason);
    if (outcome) return outcome;
  }
  const time = timeOfVerdict(roll);
  const detail = `Every chain that the tenant anchored is here, whole and unaltered${time === null ? '' : `, as of ${formatTime(time)}`}.`;
  return { verdict: 'verified', reason: null, detail };
}
