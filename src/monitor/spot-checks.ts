import { randomInt } from 'node:crypto';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { HASH_BYTES, hexToBytes, toHex } from '../../proofs/encoding.js';
import { messageOf } from '../../proofs/errors.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { describeError } from '../../proofs/report/answers.js';
import { formatInclusionProof } from '../../proofs/tlog/inclusion-proof.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { readTags, type RosterAnswer } from '../../proofs/verdict/roster.js';
import type { CheckedAnswer } from '../../proofs/verdict/statements.js';
import type { StatusAnswer } from '../../proofs/verdict/statuses.js';
import { encodeAnchor } from '../../proofs/write/anchor.js';
import { isOutage } from '../client/http.js';
import { checkConsistent, lacksRoute } from './checkpoints.js';
import { askPastCaches, checkRollback, checkServedCheckpoint, type Round, type ServedCheckpoint } from './round.js';
import type { KnownAnchor, Sample } from './sample.js';
import { serverStateIn } from './state.js';

const CHAINS_PER_ROUND = 16;
const MAX_CHECKED_ROSTER = 65_536;

type Checked<T> = T & { seen: ServedCheckpoint; isConsistent: boolean };

/**
 * Checks the servers' statuses and rosters against known anchors. An answer is false if the tree that it was signed on
 * provably holds an anchor that it leaves out.
 */
export class SpotChecks {
  readonly #round: Round;
  readonly #sample: Sample;
  /** The servers to ask. One whose request fails is dropped for the rest of the round. */
  readonly #servers: Set<Server>;
  statuses = 0;
  rosters = 0;
  /** The tags for which statuses were given, and of which no anchor is known. */
  readonly unanchored = new Set<string>();

  constructor(round: Round, sample: Sample) {
    this.#round = round;
    this.#sample = sample;
    this.#servers = new Set(
      round.client.checker.servers.filter((server) => round.client.hasSource(server) && server.keys.length > 0),
    );
  }

  /** Finds the servers that give statuses, by asking for an all-zero tag. Call it before `run`. */
  async probe(): Promise<Server[]> {
    await this.#askStatuses(new Uint8Array(HASH_BYTES));
    return [...this.#servers];
  }

  async run(tenant: Uint8Array | undefined): Promise<void> {
    const tags = this.#sample.pick(CHAINS_PER_ROUND);
    for (const tag of tags) await this.#checkStatuses(tag);
    const tenants = new Set(tenant ? [toHex(tenant)] : []);
    if (tags.length > 0) tenants.add(tags[randomInt(tags.length)]!.slice(0, 2 * TENANT_TAG_BYTES));
    for (const each of tenants) await this.#checkRosters(each);
  }

  async #checkStatuses(tag: string): Promise<void> {
    const answers = await this.#askStatuses(hexToBytes(tag));
    for (const { latest, isConsistent } of answers) {
      if (latest && isConsistent) this.#sample.add({ index: latest.index, leaf: encodeAnchor(latest.anchor) });
    }
    const known = this.#sample.latest.get(tag);
    if (!known && answers.length > 0 && answers.every(({ latest }) => !latest)) this.unanchored.add(tag);
    for (const answer of answers) {
      this.statuses++;
      if (!known || known.index <= (answer.latest?.index ?? -1)) continue;
      const named = answer.latest ? `the one at leaf ${answer.latest.index}` : 'none';
      const detail = `its status names ${named} as the latest anchor of chain ${tag}`;
      await this.#reportIfProven('false-status', answer, known, detail, {
        status: answer.signed!.note,
        latest_proof: answer.latest ? answer.signed!.proof : null,
      });
    }
  }

  async #checkRosters(tenant: string): Promise<void> {
    const { client } = this.#round;
    const bytes = hexToBytes(tenant);
    const answers = await this.#poll('roster', (server) => client.askRoster(server, bytes));
    let listed: { digest: string; tags: Set<string> } | undefined;
    for (const answer of answers.filter(({ claim }) => claim.chains <= MAX_CHECKED_ROSTER)) {
      const digest = toHex(answer.claim.digest);
      if (listed?.digest !== digest) {
        const fetched = await this.#fetchTags(bytes, answer);
        if (!fetched) continue;
        listed = { digest, tags: new Set(fetched) };
      }
      this.rosters++;
      const { tags } = listed;
      const omitted = [...this.#sample.latest].find(
        ([tag, { index }]) => tag.startsWith(tenant) && index < answer.seen.size && !tags.has(tag),
      );
      if (!omitted) continue;
      const evidence = { roster: answer.signed!.note, tags: [...tags] };
      await this.#reportIfProven('false-roster', answer, omitted[1], `its roster omits chain ${omitted[0]}`, evidence);
    }
  }

  /**
   * Fetches a roster's tags. They are checked against its signed digest, so any server may supply them if the signer
   * does not.
   */
  async #fetchTags(tenant: Uint8Array, answer: RosterAnswer): Promise<string[] | undefined> {
    let failure: unknown;
    for (const server of new Set([answer.server, ...this.#servers])) {
      try {
        return (await readTags(this.#round.client.tags(server, tenant), answer.claim)).tags;
      } catch (error) {
        failure ??= error;
      }
    }
    this.#round.findings.unreachable(answer.server, describeError(failure));
    return undefined;
  }

  /**
   * Reports an answer as false, if the anchor that it left out can be proven to be in the tree that it was signed on.
   */
  async #reportIfProven(
    kind: 'false-status' | 'false-roster',
    { server, seen, isConsistent }: Checked<CheckedAnswer>,
    { index, leaf }: KnownAnchor,
    claim: string,
    evidence: object,
  ): Promise<void> {
    // A server that lags is not at fault for leaving out an anchor beyond its tree.
    if (index >= seen.size) return;
    const { prover, findings } = this.#round;
    const proven = await prover.prove({ start: index, end: index + 1 }, seen, server, leafHash(leaf)).catch((error) => {
      if (isConsistent) findings.unreachable(server, `${claim}, which cannot be checked: ${messageOf(error)}`);
    });
    if (!proven) return;
    const proof = formatInclusionProof(leaf, index, proven.path, seen.note);
    const detail = `${claim}, but the tree that it signed has an anchor of that chain at leaf ${index}`;
    await findings.misbehaviour(kind, server, detail, { ...evidence, proof });
  }

  #askStatuses(tag: Uint8Array): Promise<Checked<StatusAnswer>[]> {
    const { client } = this.#round;
    return this.#poll('status', (server) => client.askStatus(server, tag));
  }

  /** Asks every remaining server, and checks each answer's checkpoint for a rollback and a split view. */
  async #poll<T extends CheckedAnswer>(
    kind: 'status' | 'roster',
    ask: (server: Server) => Promise<T>,
  ): Promise<Checked<T>[]> {
    const round = this.#round;
    const servers = round.stop?.aborted ? [] : [...this.#servers];
    const sizeOf = ({ checkpoint }: T): number => checkpoint.size;
    const results = await Promise.allSettled(
      servers.map((server) => askPastCaches(round, server, () => ask(server), sizeOf)),
    );
    const answers: Checked<T>[] = [];
    for (const [position, result] of results.entries()) {
      const server = servers[position]!;
      const serverState = serverStateIn(round.state, server);
      if (result.status === 'rejected') {
        this.#servers.delete(server);
        // Most logs and witnesses give no statuses, and they refuse in different ways. So a failure is a finding only
        // if the server has given a status before, or is down.
        const isFault = serverState.statuses || (isOutage(result.reason) && !lacksRoute(result.reason));
        if (isFault) round.findings.unreachable(server, result.reason);
        continue;
      }
      serverState.statuses = true;
      const { note, checkpoint } = result.value.signed!;
      const seen = checkServedCheckpoint(round, checkpoint);
      await checkRollback(round, server, seen, { [kind]: note });
      answers.push({ ...result.value, seen, isConsistent: await checkConsistent(round, server, seen) });
    }
    return answers;
  }
}
