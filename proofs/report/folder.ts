import { chainTag, isChainName } from '../anchor/names.js';
import { parseGeneration } from '../anchor/series.js';
import { toHex } from '../encoding.js';
import { quote } from '../errors.js';
import { nheRules } from '../profiles/nhe.js';
import { shellWord } from '../shell-word.js';
import type { Witnessing } from '../verdict/decide.js';
import type { FolderDecision } from '../verdict/folder/audit.js';
import type { FolderHooks } from '../verdict/folder/folder-check.js';
import type { FolderChain } from '../verdict/folder/recorders.js';
import type { Question } from '../verdict/inputs.js';
import { isComplete, timeOfVerdict } from '../verdict/poll.js';
import { verdictOf, type Outcome } from '../verdict/reasons.js';
import { adviseAsOf, adviseOnPoll, latestExportTime, type CallMode } from './advice.js';
import { describeError, describePoll, scopeOfAnswers, summariseAnswers, type Scope } from './answers.js';
import { describeAdopted, describeDating, describeUndated, explainChain } from './chain.js';
import { Findings } from './findings.js';
import {
  adviseOnRetention,
  allowedTails,
  describeMissingChains,
  describeUnchecked,
  describeVerified,
  type Explanation,
} from './folder-words.js';
import type { ChainReport, FolderReport, MissingChain, UnconfirmedChain } from './report.js';
import { AUTHOR_NOT_CHECKED, joinScopes, NEVER_CHECKED } from './scope.js';
import { SharedValues } from './shared-values.js';
import { describeSkipped } from './skipped.js';
import { hadTenantBy, isDated, latestAsOf, witnessedTimes } from './times.js';
import { describeUnconfirmed } from './unconfirmed.js';
import { anchoredLater, countWithNoun, firstFew, formatCount, labelOf } from './words.js';

export interface FolderCallMode extends CallMode {
  tenant: string;
  /** Set if the files were given as those of this series, and not as all of the tenant's. */
  series?: string;
  /** The folder's path, for advice that names a file in it. */
  folder?: string;
  /** Names that the auditor expects on the roster. */
  expected: readonly string[];
  /** Possible chain names from untrusted sources. One counts only if it hashes to a missing chain's tag. */
  hints: Iterable<string>;
}

/** A chain that has no file, and that is neither proven missing nor excused. */
interface UnconfirmedEntry {
  chain: Omit<UnconfirmedChain, 'name'>;
  /** What comes before its detail if that explains the folder's verdict. */
  lead: string;
  /** Whether it may be in a file that cannot count for it. */
  mayBeHere: boolean;
}

const byText = (a: string, b: string): number => Number(a > b) - Number(a < b);

function byGeneration(a: string, b: string): number {
  const [one, other] = [parseGeneration(a), parseGeneration(b)];
  return byText(one.series, other.series) || (one.number ?? 1) - (other.number ?? 1);
}

/** Builds a folder's report. It receives each chain as it is decided, and `explain` then describes the whole folder. */
export class FolderExplainer implements FolderHooks<Findings> {
  readonly #question: Question;
  readonly #call: FolderCallMode;
  readonly #chains: FolderReport['chains'] = [];
  readonly #shared = new SharedValues();
  // These two are by tag. Chains are decided as their answers arrive, so the report lists them in the roster's order.
  readonly #missing = new Map<string, Omit<MissingChain, 'name'>>();
  readonly #unconfirmed = new Map<string, UnconfirmedEntry>();
  /** For each missing chain, the sentence that says which mirrors had it by the as-of time. */
  readonly #datingSentences = new Map<string, string>();
  readonly #adopted = { records: 0, since: 0 };
  #oldestAnswer = Infinity;
  /** The latest time at which the folder could have been a complete export; NaN if there is none. */
  #exportTime = Infinity;
  #notBefore = 0;
  #undated = 0;
  #anchoredLater = 0;
  /** How many chains have records with no time, and how many have content that was not checked. */
  readonly #partlyChecked = { times: 0, content: 0 };

  constructor(question: Question, call: FolderCallMode) {
    this.#question = question;
    this.#call = { ...call, isFolder: true };
  }

  hooksFor(witnessing: Witnessing): Findings {
    return new Findings(witnessing);
  }

  onChain(decision: FolderChain, findings: Findings): void {
    const report = explainChain(decision, this.#call, findings);
    const place = { tag: decision.parts[0]!.tag, files: decision.parts.map(({ file }) => file.path) };
    this.#chains.push(this.#shared.copy(Object.assign(report, place)));
    this.#oldestAnswer = Math.min(this.#oldestAnswer, report.as_of ?? Infinity);
    this.#adopted.records += decision.delays!.adopted.records;
    this.#adopted.since = Math.max(this.#adopted.since, decision.delays!.adopted.since);
    this.#notBefore = Math.max(this.#notBefore, findings.notBefore);
    this.#undated += decision.delays!.undated;
    this.#anchoredLater += anchoredLater(report);
    if (findings.timed < report.records) this.#partlyChecked.times++;
    if (report.profile === nheRules.name && (decision.notes?.checked ?? 0) < report.records)
      this.#partlyChecked.content++;
    if (report.verdict !== 'failed') return;
    this.#exportTime = Math.min(this.#exportTime, (report.reason === 'truncated' && latestExportTime(decision)) || NaN);
  }

  onAbsent(witnessing: Witnessing, outcome: Outcome | undefined): void {
    const { question, state } = witnessing;
    const tag = toHex(state.tag);
    this.#oldestAnswer = Math.min(this.#oldestAnswer, timeOfVerdict(question, state) ?? Infinity);
    if (!outcome) return void (this.#anchoredLater += state.anchored);
    const { first_witnessed = null, witnessed = [] } = isDated(witnessing) ? witnessedTimes(witnessing) : {};
    const chain = { tag, length: state.anchored, first_witnessed, last_witnessed: witnessed.at(-1)?.time ?? null };
    if (outcome.reason === 'missing-chain') {
      this.#missing.set(tag, chain);
      this.#datingSentences.set(tag, describeDating(witnessing));
      this.#exportTime = Math.min(this.#exportTime, latestAsOf(witnessing, 0) ?? NaN);
      return;
    }
    const { lead, ...explanation } = describeUnconfirmed(outcome, witnessing, this.#call);
    const mayBeHere = outcome.cause === 'may-be-here';
    this.#unconfirmed.set(tag, { chain: { ...chain, reason: outcome.reason, ...explanation }, lead, mayBeHere });
  }

  explain(decision: FolderDecision): FolderReport {
    const question = this.#question;
    const { tenant, expected, hints, bundleNonce } = this.#call;
    const { outcome, roster } = decision;
    const tagOf = (name: string): string => toHex(chainTag(tenant, name));
    const needsNames =
      this.#missing.size + this.#unconfirmed.size + decision.expired.length > 0 ||
      this.#chains.some(({ chain }) => chain === null);
    for (const names of needsNames ? [expected, hints] : [])
      for (const name of names) decision.names.find(spellings(name));
    const nameOf = (tag: string): string | null => decision.names.nameOf(tag) ?? null;
    for (const chain of this.#chains) chain.chain ??= nameOf(chain.tag);
    for (const { answeredAt } of decision.expired)
      this.#oldestAnswer = Math.min(this.#oldestAnswer, answeredAt ?? Infinity);
    const chains = this.#chains.sort(
      (a, b) => byGeneration(labelOf(a), labelOf(b)) || byText(a.files[0]!, b.files[0]!),
    );
    const missing = roster.tags.flatMap((tag) => {
      const chain = this.#missing.get(tag);
      return chain ? { ...chain, name: nameOf(tag) } : [];
    });
    const unconfirmed = roster.tags.flatMap((tag) => this.#unconfirmed.get(tag) ?? []);
    const isKnown =
      roster.isWhole &&
      isComplete(question, roster) &&
      !roster.split &&
      this.#unconfirmed.size === 0 &&
      !decision.hasMisplaced;

    const rosterSummary = summariseAnswers(question, roster);
    // A bundle's maker can put new rosters beside old statuses, so the oldest time counts.
    const oldest = Math.min(rosterSummary.as_of ?? Infinity, this.#oldestAnswer);
    const silent = new Set([...rosterSummary.silent, ...chains.flatMap((chain) => chain.silent)]);
    const servers = [question.origin, ...question.policy.witnesses.map(({ name }) => name)];
    const listed = new Set(expected.length > 0 ? roster.tags : []);
    const unlisted = isKnown ? expected.filter((name) => !spellings(name).some((one) => listed.has(tagOf(one)))) : [];
    const report: FolderReport = {
      verdict: verdictOf(outcome),
      reason: outcome?.reason ?? null,
      detail: '',
      advice: [],
      tenant,
      chains,
      missing: missing.map(({ tag }) => tag),
      missing_chains: isKnown || missing.length > 0 ? missing : null,
      missing_complete: isKnown,
      unconfirmed_chains: unconfirmed.map(({ chain }) => ({ ...chain, name: nameOf(chain.tag) })),
      anchored_later: this.#anchoredLater,
      expired: decision.expired.map(({ tag, length, firstWitnessed, lastWitnessed }) => {
        return { tag, name: nameOf(tag), length, first_witnessed: firstWitnessed, last_witnessed: lastWitnessed };
      }),
      skipped: decision.skipped
        .map((one) => ({ file: one.file, reason: describeSkipped(one), passed_over: one.isPassedOver ?? false }))
        .sort((a, b) => byText(a.file, b.file)),
      checkpoint: rosterSummary.checkpoint,
      answered: servers.filter((name) => !silent.has(name)),
      silent: servers.filter((name) => silent.has(name)),
      as_of: oldest === Infinity ? null : oldest,
      since: rosterSummary.since,
      ...joinScopes(
        scopeOfAnswers(
          question,
          roster,
          this.#call.series ? 'where the series ends' : "the tenant's chains",
          bundleNonce,
        ),
        this.#scope(decision, isKnown, unlisted),
      ),
    };
    const weakTimes = describeAdopted(this.#adopted) + describeUndated(this.#undated);
    const explanation = outcome
      ? this.#describe(outcome, decision, report, unconfirmed)
      : { detail: describeVerified(report, this.#call.series, weakTimes), advice: [] };
    // Without a key or a description, much may have gone unchecked, even if the verdict has a worse reason.
    const lacking = (['no-key', 'no-format'] as const).flatMap((one) => explainFirst(unconfirmed, one)?.advice ?? []);
    return {
      ...report,
      detail: explanation.detail,
      advice: [...new Set([...explanation.advice, ...lacking, ...this.#adviseOnExport(decision)])],
    };
  }

  #describe(
    outcome: Outcome,
    { roster, isOfRoster, skipped, longestTail }: FolderDecision,
    report: FolderReport,
    unconfirmed: readonly UnconfirmedEntry[],
  ): Explanation {
    const { reason } = outcome;
    const [first, ...others] = report.chains
      .filter((chain) => chain.reason === reason)
      .sort((a, b) => excessOverLimit(b) - excessOverLimit(a));
    if (reason === 'missing-chain') {
      const { series } = this.#call;
      const [count, all] = [formatCount(report.missing.length), roster.tags.length];
      const summary = series
        ? `The files lack ${count} of the ${formatCount(all)} generations of ${series}`
        : `The folder lacks ${count} of the tenant's ${countWithNoun(all, 'chain')}`;
      const { detail, advice } = describeMissingChains(
        report.missing_chains!,
        summary,
        this.#datingSentences.get(report.missing[0]!)!,
      );
      return { detail, advice: [...advice, ...adviseOnRetention(report)] };
    }
    if (reason === 'unanchored-tail' && (!first || (others.length > 0 && longestTail > excessOverLimit(first)))) {
      return {
        detail: `No witnessed anchor covers ${countWithNoun(longestTail, 'record')} in the generations of one series.`,
        advice: ['Ask the owner to anchor them.', `To accept them unconfirmed, add --allow-tail ${longestTail}.`],
      };
    }
    const ofUnconfirmed = explainFirst(unconfirmed, reason);
    const mayHoldChain = unconfirmed.some(({ mayBeHere }) => mayBeHere);
    if (reason === 'unchecked-files' && !first && !ofUnconfirmed)
      return describeUnchecked(skipped, mayHoldChain, this.#call.series !== undefined);
    if (first && !isOfRoster) {
      const more =
        others.length > 0 ? ` The same reason holds for ${countWithNoun(others.length, 'other chain')}.` : '';
      const whole = report.chains.find(({ tag, verdict }) => tag === first.tag && verdict === 'verified');
      if (!whole) return { detail: `${labelOf(first)}: ${first.detail}${more}`, advice: first.advice };
      const [bad, good] = [first, whole].map(({ files }) => files.join(', '));
      return {
        detail: `${labelOf(first)}, in ${bad}: ${first.detail} The copy in ${good} is whole and unaltered.${more}`,
        advice: [`Rely only on ${good}, and ask the owner why ${bad} differs from it.`],
      };
    }
    if (!isOfRoster) return ofUnconfirmed!;
    if (reason === 'not-anchored') {
      return {
        detail: 'The folder holds no chain, and the tenant has none that must be here.',
        advice: ['Check the tenant and the folder.'],
      };
    }
    const detail = describePoll(outcome, this.#question, roster, 'a chain that the folder lacks');
    const advice = adviseOnPoll(outcome, this.#question, roster, this.#call)!;
    return { detail: detail ?? "Nobody gave the full list of the tenant's chains.", advice };
  }

  /** Suggests `--bundle` or `--as-of` for a folder that may be a complete export from an earlier time. */
  #adviseOnExport({ outcome, skipped, tenantSince }: FolderDecision): string[] {
    const { bundleNonce, folder } = this.#call;
    if (outcome?.reason !== 'truncated' && outcome?.reason !== 'missing-chain') return [];
    if (this.#question.asOf !== undefined) return [];
    const bundle = bundleNonce === undefined ? skipped.find(({ code }) => code === 'bundle')?.file : undefined;
    const path = bundle && shellWord(folder === undefined ? bundle : `${folder.replace(/\/$/, '')}/${bundle}`);
    // If the folder has records from after that time, it is not such an export, and the advice would only excuse
    // records that were withheld.
    const isPossible = Number.isFinite(this.#exportTime) && this.#notBefore <= this.#exportTime;
    const isExport = isPossible && hadTenantBy(this.#question, tenantSince, this.#exportTime);
    return [
      ...(path
        ? [
            `To check the folder against the bundle that came with it, add --bundle ${path} and give the --nonce that you chose for it, if any.`,
          ]
        : []),
      ...(isExport ? [adviseAsOf('the folder', this.#exportTime)] : []),
    ];
  }

  #scope({ roster }: FolderDecision, isKnown: boolean, unlisted: readonly string[]): Scope {
    const checked = isKnown
      ? [
          `Whether each of the ${formatCount(roster.tags.length)} ${this.#call.series ? 'generations' : 'chains on the roster'} has a file${this.#question.since === undefined ? '' : ', or has expired'}.`,
        ]
      : [];
    const not_checked = (roster.isWhole ? [] : roster.refusals).map(
      ({ server, error }) => `The list of chains from ${server.name}: ${describeError(error)}.`,
    );
    for (const { name } of roster.answers.map(({ server }) => server)) {
      const count = this.#chains.filter(({ silent }) => silent.includes(name)).length;
      if (count > 0)
        not_checked.push(`What ${name} knows of ${formatCount(count)} of the chains: it gave a roster, but no status.`);
    }
    const tails = allowedTails(this.#chains);
    if (tails > 0)
      not_checked.push(
        `The ${countWithNoun(tails, 'record')} after their chains' last witnessed anchors, as was allowed.`,
      );
    if (this.#anchoredLater > 0)
      not_checked.push(
        `The ${countWithNoun(this.#anchoredLater, 'record')} anchored after the as-of time and not here.`,
      );
    const { times, content } = this.#partlyChecked;
    if (times > 0)
      not_checked.push(
        `How soon records were witnessed in ${countWithNoun(times, 'chain')}, where they have no time in RFC 3339.`,
      );
    if (content > 0)
      not_checked.push(
        `The content behind some or all entries of ${countWithNoun(content, 'chain')} of ${nheRules.name}.`,
      );
    const expected = unlisted.length > 0 ? `, such as these that you expected: ${firstFew(unlisted.map(quote))}` : '';
    not_checked.push(
      this.#call.series ? 'Whether the tenant has other chains.' : `Chains that were never anchored${expected}.`,
      ...NEVER_CHECKED,
      AUTHOR_NOT_CHECKED,
    );
    return { checked, not_checked };
  }
}

/** The folder's explanation, if a chain that has no file gives it this reason. */
function explainFirst(unconfirmed: readonly UnconfirmedEntry[], reason: Outcome['reason']): Explanation | undefined {
  const first = unconfirmed.find(({ chain, mayBeHere }) => chain.reason === reason && !mayBeHere);
  return first && { detail: `${first.lead} ${first.chain.detail}`, advice: first.chain.advice };
}

/** A name as given and trimmed: spaces around it may be part of it, or a slip in typing. */
function spellings(name: string): string[] {
  return [name, name.trim()].filter(isChainName);
}

/**
 * How far a chain exceeds its limit. The folder's report describes the worst chain, so that the option which its advice
 * suggests is enough for all of them.
 */
function excessOverLimit({ reason, late, records, covered }: ChainReport): number {
  if (reason === 'witnessed-late') return Math.max(0, ...late.map(({ delay }) => delay));
  return reason === 'unanchored-tail' ? records - covered : 0;
}
