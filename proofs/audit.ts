import { Minimatch } from 'minimatch';
import { CHAIN_RULE, isChainName } from './anchor/names.js';
import { parseBundleFile } from './bundle/format.js';
import type { NamedFile } from './chain-input.js';
import { quote, wrongCall } from './errors.js';
import {
  beginCheck,
  checkOptions,
  parseReadingOptions,
  type EvidenceCollector,
  type InternalVerifyOptions,
  type QuestionOptions,
  type ReadingOptions,
  type StartedCheck,
} from './options.js';
import type { ByteStream, Vocabulary } from './profiles/profile.js';
import type { Findings } from './report/findings.js';
import { FolderExplainer } from './report/folder.js';
import { collectProvenance, HashedFile, type Packing } from './report/provenance.js';
import type { AuditReport, Report } from './report/report.js';
import { seriesReport } from './report/series.js';
import type { Policy } from './tlog/policy.js';
import { decideFolder, decideSeries } from './verdict/folder/audit.js';
import type { FolderFile } from './verdict/folder/files.js';
import type { FolderHooks, FolderSubject } from './verdict/folder/folder-check.js';
import type { Series } from './verdict/series.js';

// The audit of a whole tenant, or of a rotated file's series, from end to end: collect the servers' answers, decide, and explain the decision.

/** The folder to audit, already listed. `proofs/` does no I/O, so the caller says how to open each file. */
export interface Folder {
  /** The folder's own path. It is used only in advice that names a file. */
  path?: string;
  /** `stored` opens a file's bytes as they are on disk, without decompressing them, for the hash in the report. */
  files: readonly (FolderFile & { stored?: () => ByteStream; packing?: Packing })[];
  unlisted?: FolderSubject['unlisted'];
}

export interface AuditOptions extends QuestionOptions, ReadingOptions, InternalVerifyOptions {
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
  const reading = { ...parseReadingOptions(options), workers: options.workers };
  const { context, call, names, close } = beginCheck(options, collect, options.signatureCheck);

  const files = folder.files.map((file) => new HashedFolderFile(file));
  // An emptied or unreadable file may still be named after its chain, so file names are hints for naming missing
  // chains.
  const hints = (function* () {
    yield* names;
    for (const { path } of files) yield /([^/.]*)[^/]*$/.exec(path)![1]!;
  })();
  const explainer = new FolderExplainer(context.question, { ...call, tenant, folder: folder.path, expected, hints });
  const subject = { tenant, files, unlisted: folder.unlisted ?? [], isExcluded, isBundle, vocabulary, ...reading };
  const hooks = { ...hooksOf(explainer, onState), onProgress };
  const decision = await decideFolder(context, subject, hooks).finally(close);
  const hashed = files.filter(({ path }) => !isExcluded(path));
  return { ...explainer.explain(decision), ...(await collectProvenance(context.question, hashed)) };
}

/** Reaches one verdict on the files of a series that has several generations. */
export async function checkSeries(
  { context, call }: StartedCheck,
  given: readonly (NamedFile & Pick<FolderFile, 'open'>)[],
  wanted: Omit<FolderSubject, 'files' | 'unlisted' | 'isExcluded' | 'isBundle'> & { series: string },
  series: Series,
  onState: InternalVerifyOptions['onState'],
): Promise<Report> {
  const isExcluded = (): boolean => false;
  const files = given.map((file) => new HashedFolderFile({ ...file, path: file.name }));
  const explainer = new FolderExplainer(context.question, { ...call, ...wanted, expected: [], hints: [] });
  const subject = { ...wanted, files, unlisted: [], isExcluded, isBundle };
  const decision = await decideSeries(context, subject, hooksOf(explainer, onState), series);
  return {
    ...seriesReport(wanted.series, decision.roster.tags, explainer.explain(decision)),
    ...(await collectProvenance(context.question, files)),
  };
}

/** A file that is hashed whenever it is read. It is a class because closures would take more memory. */
class HashedFolderFile extends HashedFile implements FolderFile {
  readonly #file: Folder['files'][number];

  constructor(file: Folder['files'][number]) {
    super(file.path, () => file.stored?.() ?? file.open(), file.packing);
    this.#file = file;
  }

  get path(): string {
    return this.#file.path;
  }

  get linksTo(): string | undefined {
    return this.#file.linksTo;
  }

  open(): ByteStream {
    return this.through(this.#file.open());
  }
}

function hooksOf(explainer: FolderExplainer, onState: InternalVerifyOptions['onState']): FolderHooks<Findings> {
  return {
    hooksFor: (witnessing) => explainer.hooksFor(witnessing),
    onChain(chain, findings) {
      explainer.onChain(chain, findings);
      onState?.(chain.witnessing!);
    },
    onAbsent: (witnessing, outcome) => explainer.onAbsent(witnessing, outcome),
  };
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
