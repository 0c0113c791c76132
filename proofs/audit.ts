import { Minimatch } from 'minimatch';
import { CHAIN_RULE, isChainName } from './anchor/names.js';
import { parseBundleFile } from './bundle/format.js';
import { quote, wrongCall } from './errors.js';
import {
  beginCheck,
  checkOptions,
  parseReadingOptions,
  type EvidenceCollector,
  type QuestionOptions,
  type ReadingOptions,
} from './options.js';
import type { ByteStream, Vocabulary } from './profiles/profile.js';
import { FolderExplainer } from './report/folder.js';
import { collectProvenance, HashedFile, type Packing } from './report/provenance.js';
import type { AuditReport } from './report/report.js';
import type { Policy } from './tlog/policy.js';
import { decideFolder, type FolderSubject } from './verdict/folder/audit.js';
import type { FolderFile } from './verdict/folder/files.js';
import type { InternalVerifyOptions } from './verify.js';

// The audit of a whole tenant from end to end: collect the servers' answers, decide, and explain the decision.

/** The folder to audit, already listed. `proofs/` does no I/O, so the caller says how to open each file. */
export interface Folder {
  /** The folder's own path. It is used only in advice that names a file. */
  path?: string;
  /** `stored` opens a file's bytes as they are on disk, without decompressing them, for the hash in the report. */
  files: readonly (FolderFile & { stored?: () => ByteStream; packing?: Packing })[];
  unlisted?: FolderSubject['unlisted'];
}

export interface AuditOptions extends Omit<QuestionOptions, 'scan'>, ReadingOptions, InternalVerifyOptions {
  policy: Policy;
  tenant: string;
  vocabulary?: Vocabulary;
  /**
   * Globs of files to pass over. A glob with no "/" matches a name at any depth, and a glob that matches a folder
   * excludes everything in it.
   */
  exclude?: readonly string[];
  /** Chain names that the auditor expects. They let the report name a chain that is missing or renamed, and change no verdict. */
  expect?: readonly string[];
  onProgress?: (done: number, total: number) => void;
}

/** Reaches one verdict on all of a tenant's chains. @throws `bad-argument` */
export async function auditWith(
  collect: EvidenceCollector,
  folder: Folder,
  options: AuditOptions,
): Promise<AuditReport> {
  const { tenant, vocabulary, expect: expected = [], onProgress, onState } = options;
  checkOptions(options);
  if (![expected, options.exclude ?? []].every(Array.isArray)) throw wrongCall('expect and exclude are arrays');
  const invalidAt = expected.findIndex((name) => ![name, name.trim()].some(isChainName));
  if (invalidAt >= 0) throw wrongCall(`the expected name ${quote(expected[invalidAt]!)} is no chain's: ${CHAIN_RULE}`);
  const isExcluded = createGlobMatcher(options.exclude ?? []);
  const reading = parseReadingOptions(options);
  const { context, call, names, close } = beginCheck(options, collect, options.signatureCheck);

  const hashed: HashedFile[] = [];
  const files = folder.files.map((file) => {
    const hash = new HashedFile(file.path, file.stored ?? (() => file.open()), file.packing);
    if (!isExcluded(file.path)) hashed.push(hash);
    return { path: file.path, open: () => hash.through(file.open()) };
  });
  // An emptied or unreadable file may still be named after its chain, so file names are hints for naming missing
  // chains.
  const stems = files.map(({ path }) => /([^/.]*)[^/]*$/.exec(path)![1]!);
  const explainer = new FolderExplainer(context.question, {
    ...call,
    tenant,
    folder: folder.path,
    expected,
    hints: [...names, ...stems],
  });
  const decision = await decideFolder(
    context,
    { tenant, files, unlisted: folder.unlisted ?? [], isExcluded, isBundle, vocabulary, ...reading },
    {
      hooksFor: (witnessing) => explainer.hooksFor(witnessing),
      onChain(chain, findings) {
        explainer.onChain(chain, findings);
        onState?.(chain.witnessing!);
      },
      onAbsent: (witnessing, outcome) => explainer.onAbsent(witnessing, outcome),
      onProgress,
    },
  ).finally(close);
  return { ...explainer.explain(decision), ...(await collectProvenance(context.question, hashed)) };
}

function isBundle(bytes: Uint8Array): boolean {
  try {
    parseBundleFile(bytes);
    return true;
  } catch {
    return false;
  }
}

function createGlobMatcher(globs: readonly string[]): (path: string) => boolean {
  const patterns = globs.flatMap((typed) => {
    const glob = typed.replace(/\/+$/, '');
    if (glob === '') throw wrongCall('a glob of files to exclude is empty');
    const rooted = glob.includes('/') ? glob.replace(/^\.?\//, '') : `**/${glob}`;
    return [rooted, `${rooted}/**`].map((one) => new Minimatch(one, { dot: true, nonegate: true, nocomment: true }));
  });
  return (path) => patterns.some((pattern) => pattern.match(path));
}

/** Parses a list of chain names, one on each line, as `anchorlog chains` prints it. */
export function parseChainNames(text: string): string[] {
  if (text.includes('\0')) throw wrongCall('the list of names is UTF-16 or not text; save it as UTF-8');
  return text
    .replace(/^\ufeff/, '')
    .split(/\r\n|\r|\n/)
    .filter((line) => line.trim() !== '');
}
