import type { Router } from 'express';
import { pino } from 'pino';
import { parseHash } from '../proofs/encoding.js';
import { AnchorlogError } from '../proofs/errors.js';
import { isSameTree } from '../proofs/merkle/check.js';
import { originHash, parseCheckpoint } from '../proofs/tlog/checkpoint.js';
import { parseNote } from '../proofs/tlog/note.js';
import { signNote } from '../proofs/write/note.js';
import { callControl, unlessLocked } from '../src/service/admin/control.js';
import { openOwnStore } from '../src/service/admin/rotation.js';
import { MAX_PART_BYTES, parseExportHead, readExport } from '../src/service/export-file.js';
import { evidenceFolder } from '../src/service/evidence.js';
import { strictRouter } from '../src/service/http/app.js';
import { badRequest, Problem } from '../src/service/http/problem.js';
import { readBody } from '../src/service/http/request.js';
import { unlessHalted } from '../src/service/http/view.js';
import { formatAnswer, parseAnswer } from '../src/service/witness-answer.js';
import { systemClock as clock } from '../src/time/clock.js';
import { readWitnessFolder, requireLatestStore } from './folder.js';
import { toNoteSigner, type FollowedLog } from './followed-log.js';
import { addEntries } from './mirror.js';
import { LogRegistry } from './registry.js';
import { UploadReader } from './upload-reader.js';

/** The codes with which a witness refuses something that the log signed. The log still gets an answer after these. */
const REFUSAL_CODES = ['inconsistent', 'bad-proof', 'anchor-rule'];

async function requireFollowedLog(registry: LogRegistry, origin: string): Promise<FollowedLog> {
  const log = await registry.reload(originHash(origin));
  if (!log) throw new Problem(404, 'unknown-log', 'this witness does not follow that log');
  log.tree.store.halted.throwIfAborted();
  return log;
}

/** The steps of an import. Each takes one part of an export, and runs the same code as the public routes. */
const STEPS = {
  /**
   * Offers the export's checkpoint. Returns `taken`, or an empty string if the export has no proof from the witness's
   * size.
   */
  async checkpoint(registry: LogRegistry, part: Buffer): Promise<string> {
    const head = parseExportHead(part);
    const checkpoint = parseCheckpoint(head.checkpoint);
    const log = await requireFollowedLog(registry, checkpoint.origin);
    const { old = 0, path = [] } = head.proofs.find((proof) => proof.old === log.latest?.size) ?? {};
    const outcome = await log.addCheckpoint({ old, path: path.map((hash) => parseHash(hash, 'a proof')), checkpoint });
    return 'size' in outcome ? '' : 'taken';
  },

  /** Applies one upload. It adds nothing if the mirror has those leaves already, or lacks the ones before them. */
  async entries(registry: LogRegistry, part: Buffer): Promise<string> {
    const chunks = [part].values();
    const reader = new UploadReader({ next: () => Promise.resolve(chunks.next()) });
    const header = await reader.header();
    if (!header) throw badRequest('an upload ends before its header does');
    const log = await requireFollowedLog(registry, header.origin);
    if (log.context.mode === 'mirror') await addEntries(log, header, reader);
    return '';
  },

  /** Returns the signed answer, which reports the witness's state after the import. */
  async answer(registry: LogRegistry, part: Buffer): Promise<string> {
    const { nonce, checkpoint } = parseExportHead(part);
    const log = await requireFollowedLog(registry, parseCheckpoint(checkpoint).origin);
    const { origin, latest, published, tree, context } = log;
    const leaves = context.mode === 'mirror' ? tree.size : undefined;
    const text = formatAnswer({ origin, nonce, leaves, latest: latest?.note, cosigned: published?.note });
    return unlessHalted(tree, () => signNote(text, toNoteSigner(context.signer)));
  },
};

type Step = keyof typeof STEPS;
type RunStep = (step: Step, part: Buffer) => Promise<string>;

/** The routes on the control port through which `importFile` runs the steps in a running witness. */
export function importRoutes(registry: LogRegistry): Router {
  const router = strictRouter();
  for (const [name, step] of Object.entries(STEPS)) {
    router.post(`/import/${name}`, async (request, response) => {
      response.end(await step(registry, await readBody(request, { limit: MAX_PART_BYTES })));
    });
  }
  return router;
}

export interface Imported {
  /** The signed note to carry back, whatever the outcome. */
  answer: string;
  /** `ahead`: the witness has a later checkpoint. `gap`: the export begins after what the witness has. */
  outcome: 'cosigned' | 'ahead' | 'gap' | 'refused';
  /** The size of the export's checkpoint. */
  size: number;
  refusal?: string;
}

/** Imports an export, whether or not the witness is running. A damaged or incomplete file changes nothing. */
export async function importFile(folder: string, path: string): Promise<Imported> {
  const { signer, config } = await readWitnessFolder(folder);
  // Read the whole file once before applying any of it, because its digest is at the end.
  let head: Buffer | undefined;
  for await (const part of readExport(path)) head ??= part;
  if (!head) throw new AnchorlogError('malformed', `${path} holds no checkpoint`);

  const store = await unlessLocked(openOwnStore(folder, config.mode, signer));
  if (!store)
    return runImport(path, head, async (step, part) => (await callControl(folder, `import/${step}`, part)).text());
  try {
    await requireLatestStore(store);
    const evidence = evidenceFolder(folder, clock, pino({ level: 'error' }, process.stderr));
    const registry = await LogRegistry.open(folder, { store, signer, mode: config.mode, clock, evidence });
    return await runImport(path, head, (step, part) => STEPS[step](registry, part));
  } finally {
    await store.close();
  }
}

async function runImport(path: string, head: Buffer, run: RunStep): Promise<Imported> {
  const offered = parseCheckpoint(parseExportHead(head).checkpoint);
  let refusal: string | undefined;
  try {
    if (await run('checkpoint', head)) {
      let position = 0;
      for await (const part of readExport(path)) if (position++ > 0) await run('entries', part);
    }
  } catch (error) {
    if (!REFUSAL_CODES.includes((error as Problem).code)) throw error;
    refusal = (error as Problem).message;
  }

  const answer = await run('answer', head);
  const { latest, cosigned } = parseAnswer(parseNote(answer, 'the answer').text);
  const result = { answer, size: offered.size, refusal };
  if (refusal !== undefined) return { ...result, outcome: 'refused' };
  if (cosigned && isSameTree(parseCheckpoint(cosigned), offered)) return { ...result, outcome: 'cosigned' };
  return { ...result, outcome: latest && parseCheckpoint(latest).size > offered.size ? 'ahead' : 'gap' };
}
