import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../../proofs/errors.js';
import { formatVkey } from '../../../proofs/tlog/keys.js';
import { logKeys } from '../../../proofs/tlog/policy.js';
import type { Panel } from '../../../proofs/verdict/panel.js';
import type { Party } from '../../../proofs/verdict/parties.js';
import { replaceFile } from '../../service/files.js';
import { formatJsonFile, versionOne } from '../../service/json-file.js';
import { partyId, readVersioned } from './state.js';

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

/** One round's findings, and their evidence: at most one file for each kind and party. */
export class Findings {
  readonly #folder: string;
  readonly #panel: Panel;
  readonly #time: number;
  readonly #passing = new Map<string, Finding>();

  constructor(stateFolder: string, panel: Panel, time: number) {
    this.#folder = join(stateFolder, 'evidence');
    this.#panel = panel;
    this.#time = time;
  }

  unreachable(party: Party, cause: unknown): void {
    this.#note({ kind: 'unreachable', party: party.name, detail: messageOf(cause), evidence: null });
  }

  /** The latest stall replaces the evidence of the one before. */
  async stall(party: Party, detail: string, evidence: object): Promise<void> {
    const path = this.#pathOf('stall', party);
    if (this.#note({ kind: 'stall', party: party.name, detail, evidence: path })) {
      await this.#write('stall', party, detail, evidence);
    }
  }

  /** The first evidence stays, however often the party does it again. */
  async accuse(kind: (typeof MISBEHAVIOURS)[number], party: Party, detail: string, evidence: object): Promise<void> {
    if (!existsSync(this.#pathOf(kind, party))) await this.#write(kind, party, detail, evidence);
  }

  /** Misbehaviour is reported for as long as its file is there, so that a party cannot take it back. */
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

  /** @returns whether it is the first of its kind for its party. */
  #note(finding: Finding): boolean {
    const key = `${finding.kind} ${finding.party}`;
    if (this.#passing.has(key)) return false;
    this.#passing.set(key, finding);
    return true;
  }

  #pathOf(kind: Kind, party: Party): string {
    return join(this.#folder, `${kind}-${party.witness ? hash('sha256', partyId(party)).slice(0, 16) : 'log'}.json`);
  }

  async #write(kind: Kind, party: Party, detail: string, evidence: object): Promise<void> {
    const { origin, policy } = this.#panel;
    const vkeys = [...logKeys(policy, origin), ...(party.witness ? [party.witness.key] : [])].map(formatVkey);
    const file = { version: 1, kind, time: this.#time, origin, party: party.name, detail, vkeys, ...evidence };
    await mkdir(this.#folder, { recursive: true });
    await replaceFile(this.#pathOf(kind, party), formatJsonFile(file));
  }
}
