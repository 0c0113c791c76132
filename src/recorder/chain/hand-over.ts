// Removes from a hosted `nhe-1` chain's folder the content that the log has, since a redaction cannot reach a local
// copy. Each file is replaced atomically, and every step is safe to repeat after a crash.

import { readdir, readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { HOSTED_ACTIONS_FORMAT, isHostedHeader, type HostedHeader } from '../../../proofs/recorder-note.js';
import { PendingActions } from '../pending-actions.js';
import { AppendFile } from './append-file.js';
import { asEvent } from './entries.js';
import { syncFolder, type RecorderPaths } from './folder.js';
import type { Entry } from './linking.js';
import { readNotes } from './notes.js';

const lineOf = (value: object): string => `${JSON.stringify(value)}\n`;

/** Reads the first line of `actions.jsonl`, if it says that texts were removed. */
export async function readHostedHeader(paths: RecorderPaths): Promise<HostedHeader | undefined> {
  for await (const note of readNotes(paths.actions)) return isHostedHeader(note) ? note : undefined;
  return undefined;
}

export async function removeHostedReasoning(file: AppendFile, hosted: number): Promise<void> {
  async function* unsent(): AsyncGenerator<string> {
    for await (const note of readNotes(file.path)) if (note.position > hosted) yield lineOf(note);
  }
  if (file.size > 0) await file.replace(unsent());
}

/**
 * Removes the texts of the first `hosted` records, except those of approvals, calls, obligations and failures that are
 * open there: a restart needs these even while the log is away. The salts of digests, which the log never gets, move to
 * `salts.jsonl`, so that this file stays short.
 */
export async function removeHostedActions(file: AppendFile, paths: RecorderPaths, hosted: number): Promise<void> {
  const pending = new PendingActions();
  for await (const entry of readActions(paths, hosted)) pending.apply(entry);
  const kept = new Set<number>();
  async function* movedSalts(): AsyncGenerator<string> {
    for await (const entry of readActions(paths, hosted)) {
      const { position, head, salts } = entry;
      if (pending.dependsOn(entry)) kept.add(position);
      else if (salts) yield lineOf({ position, head, salts });
    }
  }
  const salts = await AppendFile.open(paths.salts);
  try {
    // A line that a crash left unfinished is still in actions.jsonl.
    const torn = await salts.lineBefore(salts.size);
    if (torn.length > 0) await salts.truncate(salts.size - torn.length);
    await salts.appendAll(movedSalts());
    await syncFolder(paths.folder);
  } finally {
    await salts.close();
  }

  async function* remaining(): AsyncGenerator<string> {
    yield lineOf({ position: 0, format: HOSTED_ACTIONS_FORMAT, hosted, kept: [...kept] } satisfies HostedHeader);
    for await (const note of readNotes(file.path))
      if (note.position > hosted || kept.has(note.position)) yield lineOf(note);
  }
  await file.replace(remaining());
}

async function* readActions(paths: RecorderPaths, last: number): AsyncGenerator<Omit<Entry, 'record'>> {
  for await (const { position, head, salts, text } of readNotes(paths.actions)) {
    if (position > last) return;
    if (text !== undefined) yield { position, head, salts, event: asEvent(JSON.parse(text)) };
  }
}

/** Removes the notes that a crash left without records. No redaction could reach their content. */
export async function removeTornNotes({ folder, actions, reasoning }: RecorderPaths): Promise<void> {
  for (const name of (await readdir(folder)).filter((one) => one.startsWith('torn-'))) {
    const saved = await readFile(join(folder, name), 'latin1');
    const isOfNotes = [actions, reasoning].some((path) => saved.startsWith(`${basename(path)}\n`));
    if (isOfNotes && /"(salt|text|sealed)":/.test(saved)) await rm(join(folder, name));
  }
}
