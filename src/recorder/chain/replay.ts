import { existsSync } from 'node:fs';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { RecordError } from '../../../proofs/profiles/profile.js';
import { removedBy } from '../../../proofs/recorder-note.js';
import { PendingActions } from '../pending-actions.js';
import { readEntries } from './entries.js';
import type { RecorderPaths } from './folder.js';
import { readHostedHeader } from './hand-over.js';
import type { ChainName, Entry } from './linking.js';
import type { Mark, Stretch } from './parts.js';
import { areFilesUntouched, type State } from './state-file.js';

export interface ReplaySource {
  paths: RecorderPaths;
  name: ChainName;
  liveFirst: number;
  stretchFrom(position: number, mark?: Mark): Promise<Stretch>;
}

export interface Replayed {
  last?: Mark;
  /** The last record, if any was read. */
  record?: Entry['record'];
  agreed?: Mark;
  pending: PendingActions;
}

export function brokenChain(path: string, problem: string, cause?: unknown): AnchorlogError {
  return new AnchorlogError('broken-chain', `cannot go on with ${path}: ${problem}`, { cause });
}

/**
 * Finds where the chain ends and what it leaves open. With a state that fits, this reads only from the last record that
 * the log was known to have, or from the start of that record's file if something else has changed the live files.
 * Otherwise it reads all that is here.
 * @throws `broken-chain`
 */
export async function replayChain(source: ReplaySource, state: State | undefined): Promise<Replayed> {
  const header = await readHostedHeader(source.paths);
  const isRemoved = removedBy(header);
  // If texts were removed after the state was saved, one of them may have used an approval that it holds.
  if (state && state.last.position >= (header?.hosted ?? 0)) {
    const { agreed } = state;
    const unplaced = agreed && { position: agreed.position, head: agreed.head };
    for (const from of agreed?.place && (await areFilesUntouched(source.paths, state))
      ? [agreed, unplaced]
      : [unplaced]) {
      try {
        const stretch = await source.stretchFrom(from?.position ?? 1, from);
        return await replay(source, stretch, isRemoved, { ...state, agreed: from });
      } catch (error) {
        if (!(error instanceof AnchorlogError)) throw error;
      }
    }
  }
  return replay(source, await source.stretchFrom(1), isRemoved);
}

/** Checks every record of the stretch, and applies those after the state. */
async function replay(
  { paths, name, liveFirst }: ReplaySource,
  stretch: Stretch,
  isRemoved: (position: number) => boolean,
  state?: State,
): Promise<Replayed> {
  const { last: saved, agreed } = state ?? {};
  const result: Replayed = { agreed, pending: new PendingActions(state?.pending) };
  const headBefore = saved?.position === stretch.first - 1 ? saved.head : undefined;
  if (headBefore) result.last = { position: stretch.first - 1, head: headBefore };
  let isStateShown = !saved || headBefore !== undefined;
  let path = paths.chain;
  try {
    for await (const entry of readEntries(stretch, { ...name, headBefore, onFile: (next) => (path = next) })) {
      const { position, head, record } = entry;
      const expected = position < liveFirst ? 'a rolled file' : 'the live file';
      if (position < liveFirst === (path === paths.chain))
        throw new AnchorlogError('malformed', `record ${position} belongs in ${expected}`);
      // An action entry's event is in its content. Without that, a used approval could look unused, and an open
      // obligation would be forgotten.
      const needsText = name.rules.name !== AAT && record.capture_mode === 'action' && !isRemoved(position);
      const isNew = position > (saved?.position ?? 0);
      if (needsText && entry.content?.text === undefined) {
        const folder = `${path}.recorder`;
        if (existsSync(folder))
          throw new AnchorlogError('no-content', `${folder}/actions.jsonl lacks the content of entry ${position}`);
        // A rolled file whose folder was deleted counts as gone, along with all before it.
        if (isNew) result.pending = new PendingActions();
      }
      if (position === saved?.position) isStateShown = head === saved.head;
      if (isNew) result.pending.apply(entry);
      result.last = { position, head };
      result.record = record;
    }
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    throw brokenChain(
      path,
      `${error instanceof RecordError ? `at line ${error.line}, ` : ''}${messageOf(error)}`,
      error,
    );
  }
  if (!isStateShown) throw brokenChain(path, 'it lacks the record at which its state was saved');
  if ((result.last?.position ?? 0) < liveFirst - 1)
    throw brokenChain(path, `it is empty, and no rolled file holds record ${liveFirst - 1}`);
  return result;
}
