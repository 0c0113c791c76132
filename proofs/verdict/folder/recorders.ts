import { AnchorlogError } from '../../errors.js';
import type { JsonObject } from '../../json/strict.js';
import { isSpecified } from '../../profiles/registry.js';
import { parseRolledName, unpackedName } from '../../recorder-note.js';
import { verdictOf, worstOf } from '../reasons.js';
import type { AssembledDecision } from './chain-assembler.js';
import type { ChainPart, FolderFile, SkippedFile } from './files.js';
import { checkRecorderNotes, holdsOnlySalts, type NoteFault, type NotesCheck } from './recorder-notes.js';

export interface FolderChain extends AssembledDecision {
  /** Set if a recorder's notes lie beside the chain. `folder` is the folder with altered content, or else the newest. */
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
    this.#chainFiles = new Set(parts.flatMap((part) => withLiveFile([part])));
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
    const folders = withLiveFile(parts).map((path) => `${path}.recorder`);
    const filesNamed = (name: string): (FolderFile | undefined)[] =>
      folders.map((folder) => this.#others.get(`${folder}/${name}`) ?? this.#others.get(`${folder}/${name}.gz`));
    const [actions, reasoning] = [filesNamed('actions.jsonl'), filesNamed('reasoning.jsonl')];
    const isRecorded = [...actions, ...reasoning, ...filesNamed('recorder.json')].some(Boolean);
    if (!isRecorded || verdictOf(outcome) === 'failed' || !isSpecified(profile)) return decision;

    const chain = parts.map(({ file }) => whenRead(file));
    // Treat an absent actions.jsonl as empty. Otherwise deleting the whole file would pass, while deleting a line does
    // not.
    const streams = folders.map((_, at) => ({ actions: whenRead(actions[at]), reasoning: whenRead(reasoning[at]) }));
    // Each file keeps a fault of its own, so that excluding one file hides nothing in another.
    const faults = new Map<string, NoteFault>();
    let alteredIn: string | undefined;
    const onFault = (fault: NoteFault, at: number): void => {
      const path = { actions, reasoning }[fault.file][at]?.path ?? `${folders[at]}/${fault.file}.jsonl`;
      if (fault.code === 'altered') alteredIn ??= folders[at];
      // An honest hosted recorder has the fault `hosted`, so any other is of more interest.
      else if ((faults.get(path)?.code ?? 'hosted') === 'hosted') faults.set(path, fault);
    };
    // Notes that cannot be read stay unchecked files.
    const ignoreUnreadable = (error: unknown): void => {
      if (!(error instanceof AnchorlogError)) throw error;
    };
    const notes = await checkRecorderNotes(chain, streams, { onAction, onFault }).catch(ignoreUnreadable);
    if (!notes) return decision;
    for (const file of [...actions, ...reasoning]) if (file) this.checked.add(file);
    for (const salts of filesNamed('salts.jsonl'))
      if (salts && (await holdsOnlySalts(salts.open()).catch(ignoreUnreadable))) this.checked.add(salts);
    for (const [file, fault] of faults) this.skipped.push({ file, code: 'note', fault });
    const notesOutcome = notes.altered && ({ reason: 'digest-mismatch', cause: 'content' } as const);
    const folder = alteredIn ?? folders.at(-1)!;
    return { ...decision, outcome: worstOf(outcome, notesOutcome), notes: { ...notes, folder } };
  }
}

/** The paths of a chain's files. If the last was rolled, the live file follows, which is empty just after a roll. */
function withLiveFile(parts: readonly ChainPart[]): string[] {
  const paths = parts.map(({ file }) => unpackedName(file.path));
  const live = parseRolledName(paths.at(-1)!)?.live;
  return live === undefined || paths.includes(live) ? paths : [...paths, live];
}

/** Opens a file only when its turn comes, since a chain may have thousands. */
async function* whenRead(file: FolderFile | undefined): AsyncGenerator<Uint8Array> {
  if (file) yield* file.open();
}
