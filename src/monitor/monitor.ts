// This folder is `anchorlog monitor`, which watches a log and its witnesses in rounds, and keeps evidence of split
// views, rollbacks, false statuses and false rosters. It also reports chains that have stopped getting anchors. Start
// with `monitorOnce` below, which lists a round's steps.
// Misbehaviour is reported only from signed statements: wrong tiles, lag and outages never count as misbehaviour.

import { chainTag, tenantTag } from '../../proofs/anchor/names.js';
import { parseGeneration } from '../../proofs/anchor/series.js';
import { toHex } from '../../proofs/encoding.js';
import { chooseOrigin, type Policy } from '../../proofs/tlog/policy.js';
import type { SourceFinder } from '../client/sources.js';
import { StatusClient } from '../client/status-client.js';
import { checkWithNode } from '../crypto/ed25519.js';
import { systemClock, type Clock } from '../time/clock.js';
import { pause } from '../time/pause.js';
import { followCheckpoints } from './checkpoints.js';
import type { OtherChains } from './expected.js';
import { Findings, MISBEHAVIOURS, type Finding } from './findings.js';
import { readNewLeaves } from './new-leaves.js';
import type { Round } from './round.js';
import { anchorTag, Sample } from './sample.js';
import { NEVER_ANCHORED, SilenceCheck, type SeriesReport } from './silence.js';
import { SpotChecks } from './spot-checks.js';
import { findProgress, findStalls } from './stalls.js';
import { loadState, saveState, serverId, type State } from './state.js';
import { TileProver } from './tile-prover.js';

export interface MonitorOptions {
  policy: Policy;
  origin?: string;
  folder: string;
  /** Must return a new source at each call, because a source that has failed is not tried again. */
  findSource: SourceFinder;
  /** How many seconds a server may make no progress before that is a stall. */
  stallAfter: number;
  named?: { tenant: string; chains: readonly string[] };
  /** How often, in seconds, the named chains must get an anchor, and whether the tenant's others must too. */
  expect?: { every: number; others?: OtherChains };
  stop?: AbortSignal;
  clock?: Clock;
  wait?: Round['wait'];
}

export interface MonitorReport {
  result: 'sound' | 'misbehaviour' | 'unconfirmed';
  time: number;
  origin: string;
  size: number | null;
  leaves_read: number;
  statuses_checked: number;
  rosters_checked: number;
  parties: { name: string; size: number | null; statuses: boolean }[];
  chains: SeriesReport[];
  findings: Finding[];
}

/**
 * Runs one round: checks the checkpoints, looks for stalls, spot-checks statuses and rosters, looks for overdue chains,
 * and saves the state.
 */
export async function monitorOnce(options: MonitorOptions): Promise<MonitorReport> {
  const { policy, findSource, folder, named, stop = new AbortController().signal, clock = systemClock } = options;
  const { wait = (seconds) => pause(seconds * 1000, stop) } = options;
  const origin = chooseOrigin(policy, options.origin);
  const tenant = named && tenantTag(named.tenant);
  const tags = named?.chains.map((name) => toHex(chainTag(named.tenant, parseGeneration(name).chain))) ?? [];
  const client = new StatusClient({ policy, origin, findSource, signatureCheck: checkWithNode });
  const state = await loadState(folder, origin);
  updateStateForOptions(state, client, tags);

  const findings = new Findings(folder, client, clock());
  const round: Round = { client, state, findings, prover: new TileProver(client), clock, wait, stop };
  const served = await followCheckpoints(round);
  await findStalls(round, served, options.stallAfter);
  // Save now: the spot checks can take a while, and a crash during them must not lose the checkpoints.
  await saveState(folder, state);

  const sample = new Sample(tags, state.anchors);
  const checks = new SpotChecks(round, sample);
  const answering = await checks.probe();
  const silence =
    named && options.expect && (await SilenceCheck.begin(round, { ...named, ...options.expect }, answering));
  // Other kinds of log give no statuses, and then reading their leaves is no use.
  if (answering.length > 0) {
    await readNewLeaves(round, (entry) => {
      sample.add(entry);
      const tag = silence && anchorTag(entry.leaf);
      if (tag) silence.see(tag, entry.index);
    });
    await checks.run(tenant);
  } else if (tenant) {
    findings.unreachable(client.checker.servers[0]!, "nobody gives statuses of the tenant's chains");
  }
  const chains = (await silence?.finish()) ?? [];
  if (!silence) state.series = [];
  named?.chains.forEach((name, at) => checks.unanchored.has(tags[at]!) && findings.overdue(name, NEVER_ANCHORED));
  state.anchors = [...sample.latest.values()];
  await saveState(folder, state);

  const found = await findings.all();
  const hasMisbehaviour = found.some(({ kind }) => MISBEHAVIOURS.some((known) => known === kind));
  return {
    result: hasMisbehaviour ? 'misbehaviour' : found.length > 0 ? 'unconfirmed' : 'sound',
    time: clock(),
    origin,
    size: state.head?.size ?? null,
    leaves_read: state.read,
    statuses_checked: checks.statuses,
    rosters_checked: checks.rosters,
    parties: client.checker.servers.map((server) => ({
      name: server.name,
      size: findProgress(server, served)?.size ?? null,
      statuses: state.parties[serverId(server)]?.statuses ?? false,
    })),
    chains,
    findings: found,
  };
}

/** Forgets witnesses that have left the policy, and restarts the reading of leaves if a chain is newly named. */
function updateStateForOptions(state: State, { checker }: StatusClient, tags: string[]): void {
  state.parties = Object.fromEntries(checker.servers.map(serverId).map((id) => [id, state.parties[id] ?? {}]));
  const before = new Set(state.named);
  if (tags.some((tag) => !before.has(tag))) state.read = 0;
  state.named = tags;
}
