import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../proofs/errors.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import { logKeys } from '../../proofs/tlog/policy.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import type { StatusClient } from '../client/status-client.js';
import { replaceFile } from '../files/files.js';
import { formatJsonFile, versionOne } from '../files/json-file.js';
import { readVersioned, serverId } from './state.js';

export const MISBEHAVIOURS = ['split-view', 'rollback', 'false-status', 'false-roster'] as const;
export const FINDING_KINDS = [...MISBEHAVIOURS, 'stall', 'unreachable', 'overdue', 'unwatched'] as const;
export type FindingKind = (typeof FINDING_KINDS)[number];

export interface Finding {
  kind: FindingKind;
  /** A server's name. For `overdue`, the chain's name, or its tag if that is unknown. */
  party: string;
  detail: string;
  /** The evidence file's path. */
  evidence: string | null;
}

const evidenceSchema = z.object({ version: versionOne, party: z.string(), detail: z.string() });

/** Collects one round's findings and saves their evidence, in at most one file for each kind and server. */
export class Findings {
  readonly #folder: string;
  readonly #client: StatusClient;
  readonly #time: number;
  readonly #transient = new Map<string, Finding>();

  constructor(stateFolder: string, client: StatusClient, time: number) {
    this.#folder = join(stateFolder, 'evidence');
    this.#client = client;
    this.#time = time;
  }

  unreachable(server: Server, cause: unknown): void {
    this.#note({ kind: 'unreachable', party: server.name, detail: messageOf(cause), evidence: null });
  }

  overdue(chain: string, detail: string): void {
    this.#note({ kind: 'overdue', party: chain, detail, evidence: null });
  }

  /** Reports why the monitor cannot tell whether every expected chain is on time. */
  unwatched(detail: string): void {
    this.#note({ kind: 'unwatched', party: this.#client.checker.origin, detail, evidence: null });
  }

  /** Reports a stall. Its evidence replaces that of the server's stall in an earlier round. */
  async stall(server: Server, detail: string, evidence: object): Promise<void> {
    const path = this.#evidencePath('stall', server);
    if (this.#note({ kind: 'stall', party: server.name, detail, evidence: path })) {
      await this.#write('stall', server, detail, evidence);
    }
  }

  /** Saves evidence of misbehaviour. The first evidence is kept, however often the server repeats it. */
  async misbehaviour(
    kind: (typeof MISBEHAVIOURS)[number],
    server: Server,
    detail: string,
    evidence: object,
  ): Promise<void> {
    if (!existsSync(this.#evidencePath(kind, server))) await this.#write(kind, server, detail, evidence);
  }

  /**
   * Lists all misbehaviour whose evidence file still exists, and this round's other findings. A server therefore
   * cannot clear a finding by behaving well again.
   */
  async all(): Promise<Finding[]> {
    const saved: Finding[] = [];
    for (const name of existsSync(this.#folder) ? (await readdir(this.#folder)).sort() : []) {
      const kind = MISBEHAVIOURS.find((known) => name.startsWith(known));
      if (!kind || !name.endsWith('.json')) continue;
      const evidence = join(this.#folder, name);
      const { party, detail } = await readVersioned(evidence, evidenceSchema).catch((error: unknown) => ({
        party: 'unknown',
        detail: messageOf(error),
      }));
      saved.push({ kind, party, detail, evidence });
    }
    return [...saved, ...this.#transient.values()];
  }

  /** Adds a finding that lasts one round. @returns whether it is the first of its kind for its party. */
  #note(finding: Finding): boolean {
    const key = `${finding.kind} ${finding.party}`;
    if (this.#transient.has(key)) return false;
    this.#transient.set(key, finding);
    return true;
  }

  #evidencePath(kind: FindingKind, server: Server): string {
    return join(this.#folder, `${kind}-${server.witness ? hash('sha256', serverId(server)).slice(0, 16) : 'log'}.json`);
  }

  async #write(kind: FindingKind, server: Server, detail: string, evidence: object): Promise<void> {
    const { origin, policy } = this.#client.checker;
    const vkeys = [...logKeys(policy, origin), ...(server.witness ? [server.witness.key] : [])].map(formatVkey);
    const file = { version: 1, kind, time: this.#time, origin, party: server.name, detail, vkeys, ...evidence };
    await mkdir(this.#folder, { recursive: true });
    await replaceFile(this.#evidencePath(kind, server), formatJsonFile(file));
  }
}
