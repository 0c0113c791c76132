import { AnchorlogError } from '../../errors.js';
import type { JsonObject } from '../../json/strict.js';
import { isSpecified } from '../../profiles/registry.js';
import { verdictOf, worstOf } from '../reasons.js';
import type { AssembledDecision } from './chain-assembler.js';
import type { ChainPart, FolderFile, SkippedFile } from './files.js';
import { checkRecorderNotes, holdsOnlySalts, type NotesCheck } from './recorder-notes.js';

export interface FolderChain extends AssembledDecision {
  /** Set if a recorder's notes lie beside the chain. `folder` is their folder's path. */
  notes?: NotesCheck & { folder: string };
}

/**
 * Checks the FILE.recorder folders beside chains. A recorder keeps the content of its entries there, and an auditor
 * will read it, so it must match the chain.
 */
export class RecorderFolders {
  /** The files of notes that were checked against a chain. */
  readonly checked = new Set<FolderFile>();
  readonly skipped: SkippedFile[] = [];
  readonly #chainFiles: Set<string>;
  readonly #others: Map<string, FolderFile>;

  constructor(parts: readonly ChainPart[], others: readonly FolderFile[]) {
    this.#chainFiles = new Set(parts.map(unpackedPath));
    this.#others = new Map(others.map((file) => [file.path, file]));
  }

  /** A file's path within the recorder's folder of one of the chains, or undefined if it lies in no such folder. */
  pathWithin({ path }: FolderFile): string | undefined {
    const [, chainFile = '', within] = /^(.*)\.recorder\/(.+)$/s.exec(path) ?? [];
    return this.#chainFiles.has(chainFile) ? within : undefined;
  }

  /** Checks the notes beside a chain that has not failed, and fails the chain if their content was altered. */
  async check(
    decision: AssembledDecision,
    onAction?: (event: JsonObject, record: number) => void,
  ): Promise<FolderChain> {
    const { parts, outcome, profile } = decision;
    const folder = `${unpackedPath(parts.at(-1)!)}.recorder`;
    const names = ['actions.jsonl', 'reasoning.jsonl', 'recorder.json', 'salts.jsonl'];
    const [actions, reasoning, manifest, salts] = names.map((name) => this.#others.get(`${folder}/${name}`));
    if (!(actions ?? reasoning ?? manifest) || verdictOf(outcome) === 'failed' || !isSpecified(profile))
      return decision;

    const chain = parts.map(({ file }) => file.open());
    // Treat an absent actions.jsonl as empty. Otherwise deleting the whole file would pass, while deleting a line does
    // not.
    const streams = { actions: actions?.open() ?? [], reasoning: reasoning?.open() };
    // Notes that cannot be read stay unchecked files.
    const ignoreUnreadable = (error: unknown): void => {
      if (!(error instanceof AnchorlogError)) throw error;
    };
    const notes = await checkRecorderNotes(chain, streams, onAction).catch(ignoreUnreadable);
    if (!notes) return decision;
    for (const file of [actions, reasoning]) if (file) this.checked.add(file);
    if (salts && (await holdsOnlySalts(salts.open()).catch(ignoreUnreadable))) this.checked.add(salts);
    const { altered, unchecked: fault } = notes;
    if (fault) this.skipped.push({ file: `${folder}/${fault.file}.jsonl`, code: 'note', fault });
    const notesOutcome = altered && ({ reason: 'digest-mismatch', cause: 'content' } as const);
    return { ...decision, outcome: worstOf(outcome, notesOutcome), notes: { ...notes, folder } };
  }
}

function unpackedPath({ file }: ChainPart): string {
  return file.path.replace(/\.gz$/i, '');
}
