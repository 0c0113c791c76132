import type { Pages } from '../anchor/history.js';
import { EMPTY_ROSTER_DIGEST, nextRosterDigest, parseRoster, type Roster } from '../anchor/roster.js';
import { equalBytes, HASH_BYTES, toHex } from '../encoding.js';
import { AnswerFault, type ServerFailure } from './faults.js';
import type { Server, SignedAnswer } from './inputs.js';
import { checkReplies, type Poll } from './poll.js';
import { witnessesFirst } from './quorum.js';
import type { ScannedWitness } from './scan/scanner.js';
import type { DecisionContext } from './context.js';
import type { CheckedAnswer, StatementChecker } from './statements.js';

const MAX_ROSTER_CHAINS = 2 ** 20;

export interface RosterAnswer extends CheckedAnswer {
  claim: Roster;
  /** The tags, if a scan found them. */
  scanned?: Uint8Array[];
}

/** Everything that the log and its witnesses say about which chains a tenant has, after it has been checked. */
export interface TenantRoster extends Poll<RosterAnswer> {
  /** The chains' tags in hex, in the order of their first anchors. */
  tags: string[];
  /** Whether `tags` reach the longest roster that anyone signed. */
  isWhole: boolean;
  /** The servers that were asked for the tags and did not give a valid list. */
  refusals: ServerFailure[];
}

/**
 * Asks every server for the tenant's roster, fetches the longest list of tags that any can supply, and checks that each
 * shorter roster is a prefix of that list.
 */
export async function queryRoster(context: DecisionContext, tenant: Uint8Array): Promise<TenantRoster> {
  const { evidence, checker, scanner } = context;
  const replies = await evidence.rosters(checker.servers, tenant);
  const signed = checkReplies(checker.servers, replies, (server, one) => checkRoster(checker, tenant, server, one));
  const poll = await scanner.addAnswers(signed, tenant, (witness) => scannedRoster(tenant, witness));
  const longestFirst = witnessesFirst(poll.answers).sort((a, b) => b.claim.chains - a.claim.chains);
  const roster: TenantRoster = { ...poll, tags: [], isWhole: false, refusals: [] };

  for (const { server, claim, scanned } of longestFirst) {
    try {
      const pages: Pages = scanned ? (after) => Promise.resolve(scanned[after]!) : evidence.tags(server, tenant);
      const { tags, conflicting } = await readTags(pages, claim, longestFirst);
      roster.tags = tags;
      if (conflicting) roster.split ??= { kind: 'rosters', servers: [conflicting.server, server] };
      break;
    } catch (error) {
      roster.refusals.push({ server, error });
    }
  }
  return { ...roster, isWhole: roster.tags.length === (longestFirst[0]?.claim.chains ?? 0) };
}

function scannedRoster(tenant: Uint8Array, { answer, chains }: ScannedWitness): RosterAnswer {
  const { checkpoint, madeAt: time } = answer;
  const scanned = [...chains.values()].filter(({ firstIndex }) => firstIndex < checkpoint.size).map(({ tag }) => tag);
  const digest = scanned.reduce(nextRosterDigest, EMPTY_ROSTER_DIGEST);
  return { ...answer, claim: { ...checkpoint, tenant, chains: scanned.length, digest, time }, scanned };
}

/** Checks one server's roster. @throws the reason why the server counts as silent. */
export function checkRoster(
  checker: StatementChecker,
  tenant: Uint8Array,
  server: Server,
  signed: SignedAnswer,
): RosterAnswer {
  const answer = checker.checkAnswer(server, signed, parseRoster);
  if (!equalBytes(answer.claim.tenant, tenant)) throw new AnswerFault('other-subject');
  if (answer.claim.chains > answer.claim.size) throw new AnswerFault('more-chains-than-leaves');
  return answer;
}

/**
 * Reads a roster's tags, and checks them against its signed digest. `conflicting` is an answer whose roster should be a
 * prefix of this one and is not.
 */
export async function readTags(
  pages: Pages,
  { tenant, chains, digest: signed }: Roster,
  answers: readonly RosterAnswer[] = [],
): Promise<{ tags: string[]; conflicting?: RosterAnswer }> {
  if (chains > MAX_ROSTER_CHAINS) throw new AnswerFault('too-long');
  const tags = new Set<string>();
  let digest = EMPTY_ROSTER_DIGEST;
  const findConflicting = (): RosterAnswer | undefined =>
    answers.find(({ claim }) => claim.chains === tags.size && !equalBytes(claim.digest, digest));

  let conflicting = findConflicting();
  while (tags.size < chains) {
    const page = await pages(tags.size);
    if (page.length === 0 || page.length % HASH_BYTES !== 0) throw new AnswerFault('tags-end-early');
    for (let offset = 0; offset < page.length && tags.size < chains; offset += HASH_BYTES) {
      const tag = page.subarray(offset, offset + HASH_BYTES);
      if (!equalBytes(tag.subarray(0, tenant.length), tenant)) throw new AnswerFault('tag-of-other-tenant');
      if (tags.has(toHex(tag))) throw new AnswerFault('tag-twice');
      tags.add(toHex(tag));
      digest = nextRosterDigest(digest, tag);
      conflicting ??= findConflicting();
    }
  }
  if (!equalBytes(digest, signed)) throw new AnswerFault('tags-of-other-roster');
  return { tags: [...tags], conflicting };
}
