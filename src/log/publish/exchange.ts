import { pipeline } from 'node:stream/promises';
import type { Router } from 'express';
import { pino } from 'pino';
import { z } from 'zod';
import { parseUtf8, toBase64 } from '../../../proofs/encoding.js';
import { AnchorlogError, malformed, quote } from '../../../proofs/errors.js';
import { proveConsistency } from '../../../proofs/merkle/prove.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import { noteKeyOf, signsStatuses } from '../../../proofs/tlog/keys.js';
import { checkSignatures, MAX_NOTE_LENGTH, parseNote } from '../../../proofs/tlog/note.js';
import { meetsQuorum } from '../../../proofs/tlog/policy.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import { readSmallFile } from '../../files/files.js';
import { readPolicy } from '../../files/policy-file.js';
import { parseWith } from '../../files/schema.js';
import { callControl, unlessLocked } from '../../service/admin/control.js';
import { keysEverUsed } from '../../service/admin/rotation.js';
import { exportBytes } from '../../service/export-file.js';
import { strictRouter } from '../../service/http/app.js';
import { Problem } from '../../service/http/problem.js';
import { readBody, readJsonBody } from '../../service/http/request.js';
import { parseAnswer } from '../../service/witness-answer.js';
import { StoreError } from '../../store/store.js';
import { systemClock } from '../../time/clock.js';
import { streamToFileAtomically } from '../admin/backup.js';
import { logFilePath, openLogStore, POLICY_FILE } from '../folder.js';
import { Log } from '../log.js';
import { signCheckpoint } from '../sequence/sequencer.js';
import { encodeUpload } from './witness-client.js';

// The log's side of the exchange with an offline witness: it writes an export, and reads the answer that is carried
// back.

/** What the log learnt from an offline witness's answer. */
export interface AnswerResult {
  /** The names in the policy of the witnesses that signed the answer. */
  witnesses: string[];
  /** The size of the checkpoint that they cosigned, if any. */
  cosigned: number | null;
  /** Whether that checkpoint's cosignatures so far meet the quorum. */
  quorate: boolean;
  published: number | null;
  /** Whether the running log has passed its start check. Null if the log is stopped. */
  cleared: boolean | null;
}

/** Builds an export for the named witnesses of the policy, or, if `names` is empty, for all those that have no URL. */
async function buildExport(log: Log, names: readonly string[]): Promise<AsyncIterable<Uint8Array>> {
  const { tree, offlineState, options } = log;
  const listed = options.policy.witnesses;
  const unknown = names.find((name) => !listed.some((witness) => witness.name === name));
  if (unknown !== undefined)
    throw new Problem(400, 'bad-argument', `the policy has no witness called ${quote(unknown)}`);
  const witnesses = listed.filter(({ name, url }) => (names.length > 0 ? names.includes(name) : url === undefined));
  if (witnesses.length === 0) {
    throw new Problem(400, 'bad-argument', 'every witness of the policy has a URL: name one with --witness');
  }

  const round = log.publisher.pinRound();
  const { checkpoint } = round;
  const nonce = await offlineState.recordExport(round);
  const { sizes, firstLeaf } = offlineState.planExport(witnesses);
  const proofs = [];
  for (const old of new Set([...sizes.filter((size) => size < checkpoint.size), checkpoint.size])) {
    proofs.push({ old, path: (await proveConsistency(tree.readNode, old, checkpoint.size)).map(toBase64) });
  }

  async function* uploads(): AsyncGenerator<Uint8Array> {
    if (firstLeaf === undefined) return;
    // A mirror cosigns only in answer to an upload, so send one even if it has no leaves.
    let start = Math.min(firstLeaf, checkpoint.size);
    do {
      const { body, next } = await encodeUpload(tree, checkpoint, start, new Uint8Array());
      yield body;
      start = next;
    } while (start < checkpoint.size);
  }
  return exportBytes({ nonce, checkpoint: checkpoint.note, proofs }, uploads());
}

/**
 * Verifies a witness's answer, records its state, and publishes the cosigned checkpoint if that now meets the quorum.
 */
async function applyAnswer(log: Log, file: Uint8Array): Promise<Omit<AnswerResult, 'cleared'>> {
  const { offlineState, publication, publisher } = log;
  const { policy, signer } = log.options;
  const note = parseNote(parseUtf8(file, 'the answer'), 'the answer');
  const answer = parseAnswer(note.text);
  const isSignedBy = (signed: typeof note, keys: Parameters<typeof checkSignatures>[1]): boolean =>
    checkSignatures(signed, keys, checkWithNode).size > 0;
  const signers = policy.witnesses.filter(({ key }) => signsStatuses(key) && isSignedBy(note, [noteKeyOf(key)]));
  if (signers.length === 0) throw new AnchorlogError('bad-signature', 'no witness of the policy signed the answer');
  if (answer.origin !== signer.key.name) throw malformed('the answer is for another log');

  const [latest, cosigned] = [answer.latest, answer.cosigned].map((signed): CheckpointNote | undefined => {
    if (signed === undefined) return undefined;
    const checkpoint = parseCheckpoint(signed);
    const keys = keysEverUsed({ replaces: [], ...signer });
    if (checkpoint.origin === answer.origin && isSignedBy(checkpoint, keys)) return checkpoint;
    throw new AnchorlogError('bad-signature', "the witness holds a checkpoint that is not signed by this log's key");
  });
  if ((cosigned?.size ?? -1) > (latest?.size ?? -1)) throw malformed('the answer contradicts itself');
  await offlineState.recordAnswer(signers, answer, latest);

  let quorate = false;
  if (cosigned) {
    // The cosignatures are checked against our own tree's text, so one for any other tree is refused.
    const checkpoint = await signCheckpoint(
      { size: cosigned.size, root: await log.tree.rootAt(cosigned.size) },
      signer,
    );
    const { current } = publication;
    const publishedSignatures = current?.size === cosigned.size ? parseCheckpoint(current.note).signatures : [];
    const signatures = [...publishedSignatures, ...cosigned.signatures];
    const round = { checkpoint, cosignatures: offlineState.validCosignatures({ text: checkpoint.text, signatures }) };
    await offlineState.trackRound(round);
    quorate = meetsQuorum(policy, round.cosignatures.keys());
    publisher.publishIfQuorate(round);
    await publication.idle();
    log.tree.store.halted.throwIfAborted();
  }
  const witnesses = signers.map(({ name }) => name);
  return { witnesses, cosigned: cosigned?.size ?? null, quorate, published: publication.current?.size ?? null };
}

/**
 * The routes for exports and answers on the control port. The caller is the operator, so errors keep their messages.
 */
export function exchangeRoutes(log: Log): Router {
  const rethrowAsProblem = (error: unknown): never => {
    if (error instanceof AnchorlogError || error instanceof StoreError)
      throw new Problem(400, error.code, error.message);
    throw error;
  };
  return strictRouter()
    .post('/export', async (request, response) => {
      const names = parseWith(z.array(z.string()), await readJsonBody(request, { limit: MAX_NOTE_LENGTH }), 'the body');
      await pipeline(await buildExport(log, names).catch(rethrowAsProblem), response);
    })
    .post('/answer', async (request, response) => {
      const result = await applyAnswer(log, await readBody(request, { limit: MAX_NOTE_LENGTH })).catch(
        rethrowAsProblem,
      );
      response.json({ ...result, cleared: log.publisher.hasPassedStartCheck });
    });
}

/**
 * Runs `action` on a stopped log, or returns undefined if the log is running. The log is opened but not started, so it
 * contacts no witness.
 */
async function withStoppedLog<T>(
  folder: string,
  policyFile: string | undefined,
  action: (log: Log) => Promise<T>,
): Promise<T | undefined> {
  const opened = await unlessLocked(openLogStore(folder));
  if (!opened) return undefined;
  try {
    const policy = await readPolicy(policyFile ?? logFilePath(folder, POLICY_FILE));
    const log = await Log.open({ ...opened, policy, logger: pino({ level: 'silent' }), clock: systemClock });
    return await action(log).finally(() => log.stop());
  } finally {
    await opened.store.close();
  }
}

/** Writes an export to a file. It works whether the log is stopped or running, and returns which it was. */
export async function exportToFile(
  folder: string,
  out: string,
  { witness = [], policy }: { witness?: string[]; policy?: string } = {},
): Promise<'stopped' | 'running'> {
  const stopped = await withStoppedLog(folder, policy, async (log) => {
    await streamToFileAtomically(out, await buildExport(log, witness));
    return 'stopped' as const;
  });
  if (stopped) return stopped;
  await streamToFileAtomically(
    out,
    (await callControl(folder, 'export', JSON.stringify(witness))).body as AsyncIterable<Uint8Array>,
  );
  return 'running';
}

/**
 * Applies the answer in a file, whether the log is stopped or running.
 * @throws `stale` if the witness is ahead of the store.
 */
export async function applyAnswerFile(
  folder: string,
  path: string,
  { policy }: { policy?: string } = {},
): Promise<AnswerResult> {
  const file = await readSmallFile(path, MAX_NOTE_LENGTH);
  const result = await withStoppedLog(folder, policy, (log) => applyAnswer(log, file));
  return result
    ? { ...result, cleared: null }
    : ((await (await callControl(folder, 'answer', file)).json()) as AnswerResult);
}
