import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { readFirstObjectLeniently } from '../../../proofs/json/lenient.js';
import { identifyFile } from '../../../proofs/profiles/identify.js';
import { nheRules } from '../../../proofs/profiles/nhe.js';
import { RecordError, type ByteStream } from '../../../proofs/profiles/profile.js';
import { readEntries } from '../../recorder/chain/entries.js';
import { resolvePaths } from '../../recorder/chain/folder.js';
import { listRolled, stretchFrom, type Stretch } from '../../recorder/chain/parts.js';
import { analyse, type Analysis } from '../../recorder/divergence/analysis.js';
import { DEFAULTS } from '../../recorder/divergence/settings.js';
import { printAll, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { ChainFile } from '../../writer/chain-file.js';
import { analysisLines, analysisNotes, type AnalysisReport } from './analysis-text.js';

interface AnalyzeFlags {
  window: number;
  threshold: number;
  sensitivity?: [consequence: string, weight: number][];
  json?: boolean;
}

export async function analyze(path: string, options: AnalyzeFlags): Promise<void> {
  const { window, threshold } = options;
  const sensitivity = new Map([...DEFAULTS.sensitivity, ...(options.sensitivity ?? [])]);
  const notes: string[] = [];
  let analysis: Analysis;
  let current = path;
  try {
    analysis = await ChainFile.use(path, async (file) => {
      const stretch = await findEntries(file);
      if (stretch.first > 1) notes.push(`The first ${stretch.first - 1} entries are not here, and were left out.`);
      const onUnfinished = (line: number): void =>
        void notes.push(`The unfinished entry at line ${line} was left out.`);
      const onFile = (name: string): void => void (current = name === stretch.files.at(-1)!.name ? path : name);
      return analyse(readEntries(stretch, { rules: nheRules, onUnfinished, onFile }), {
        window,
        threshold,
        sensitivity,
      });
    });
  } catch (error) {
    if (error instanceof RecordError) printStderr(`${current} is broken at line ${error.line}: ${error.message}`);
    else if (error instanceof AnchorlogError && error.code === 'content-mismatch')
      printStderr(`${current}: ${error.message}`);
    else throw error;
    const line = error instanceof RecordError ? error.line : null;
    if (options.json) printJson({ reason: error.code, detail: error.message, line });
    process.exitCode = EXIT.failed;
    return;
  }

  const resultIfNoneFlagged = analysis.scored > 0 ? 'steady' : 'too-few-actions';
  const report: AnalysisReport = {
    format: 'anchorlog/analysis/v1',
    result: analysis.flagged > 0 ? 'divergent' : resultIfNoneFlagged,
    window,
    threshold,
    sensitivity: Object.fromEntries(sensitivity),
    notes: [...notes, ...analysisNotes(analysis)],
    ...analysis,
  };
  process.exitCode = report.result === 'steady' ? EXIT.ok : EXIT.unconfirmed;
  if (options.json) printJson(report);
  else printAll(analysisLines(report));
}

/** Finds the entries of a file, and of the rolled files that lead up to it. */
async function findEntries(file: ChainFile): Promise<Stretch> {
  const { size } = file.stat();
  const text = (): ByteStream => file.text(file.bytes(0, size));
  const { chain: path } = await resolvePaths(file.path);
  const newest = size === 0 ? (await listRolled(path)).at(-1) : undefined;
  if (newest) return stretchFrom(1, { path, first: newest.last + 1, bytes: [] });
  if (!nheRules.recognises(await readFirstObjectLeniently(text()))) {
    throw wrongCall(`${file.path} does not start with an nhe-1 entry, and no other profile holds reasoning`);
  }
  return stretchFrom(1, { path, first: (await identifyFile(text))?.start ?? 1, bytes: text() });
}
