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
export const KINDS = [...MISBEHAVIOURS, 'stall', 'unreachable'] as const;
export type Kind = (typeof KINDS)[number];

export interface Finding {
  kind: Kind;
  party: string;
  detail: string;
  /** The evidence file's path. */
  evidence: string | null;
}

const keptSchema = z.object({ version: versionOne, party: z.string(), detail: z.string() });

/** One round's findings, and their evidence: at most one file for each kind and server. */
export class Findings {
  readonly #folder: string;
  readonly #client: StatusClient;
  readonly #time: number;
  readonly #passing = new Map<string, Finding>();

  constructor(stateFolder: string, client: StatusClient, time: number) {
    this.#folder = join(stateFolder, 'evidence');
    this.#client = client;
    this.#time = time;
  }

  unreachable(server: Server, cause: unknown): void {
    this.#note({ kind: 'unreachable', party: server.name, detail: messageOf(cause), evidence: null });
  }

  /** The latest stall replaces the evidence of the one before. */
  async stall(server: Server, detail: string, evidence: object): Promise<void> {
    const path = this.#pathOf('stall', server);
    if (this.#note({ kind: 'stall', party: server.name, detail, evidence: path })) {
      await this.#write('stall', server, detail, evidence);
    }
  }

  /** The first evidence stays, however often the server does it again. */
  async accuse(kind: (typeof MISBEHAVIOURS)[number], server: Server, detail: string, evidence: object): Promise<void> {
    if (!existsSync(this.#pathOf(kind, server))) await this.#write(kind, server, detail, evidence);
  }

  /** Misbehaviour is reported for as long as its file is there, so that a server cannot take it back. */
  async all(): Promise<Finding[]> {
    const kept: Finding[] = [];
    for (const name of existsSync(this.#folder) ? (await readdir(this.#folder)).sort() : []) {
      const kind = MISBEHAVIOURS.find((known) => name.startsWith(known));
      if (!kind || !name.endsWith('.json')) continue;
      const evidence = join(this.#folder, name);
      const { party, detail } = await readVersioned(evidence, keptSchema).catch((error: unknown) => ({
        party: 'unknown',
        detail: messageOf(error),
      }));
      kept.push({ kind, party, detail, evidence });
    }
    return [...kept, ...this.#passing.values()];
  }

  /** @returns whether it is the first of its kind for its server. */
  #note(finding: Finding): boolean {
    const key = `${finding.kind} ${finding.party}`;
    if (this.#passing.has(key)) return false;
    this.#passing.set(key, finding);
    return true;
  }

  #pathOf(kind: Kind, server: Server): string {
    return join(this.#folder, `${kind}-${server.witness ? hash('sha256', serverId(server)).slice(0, 16) : 'log'}.json`);
  }

  async #write(kind: Kind, server: Server, detail: string, evidence: object): Promise<void> {
    const { origin, policy } = this.#client.checker;
    const vkeys = [...logKeys(policy, origin), ...(server.witness ? [server.witness.key] : [])].map(formatVkey);
    const file = { version: 1, kind, time: this.#time, origin, party: server.name, detail, vkeys, ...evidence };
    await mkdir(this.#folder, { recursive: true });
    await replaceFile(this.#pathOf(kind, server), formatJsonFile(file));
  }
}
