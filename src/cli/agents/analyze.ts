import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { readFirstObjectLeniently } from '../../../proofs/json/lenient.js';
import { nheRules } from '../../../proofs/profiles/nhe.js';
import { RecordError, type ByteStream } from '../../../proofs/profiles/profile.js';
import { readEntries } from '../../recorder/chain/entries.js';
import { resolvePaths } from '../../recorder/chain/folder.js';
import { analyse, type Analysis } from '../../recorder/divergence/analysis.js';
import { DEFAULTS, type DivergenceSettings } from '../../recorder/divergence/settings.js';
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
  try {
    analysis = await ChainFile.use(path, (file) => analyzeFile(file, { window, threshold, sensitivity }, notes));
  } catch (error) {
    if (error instanceof RecordError) printStderr(`${path} is broken at line ${error.line}: ${error.message}`);
    else if (error instanceof AnchorlogError && error.code === 'content-mismatch')
      printStderr(`${path}: ${error.message}`);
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

async function analyzeFile(file: ChainFile, settings: DivergenceSettings, notes: string[]): Promise<Analysis> {
  const { size } = await file.stat();
  const text = (): ByteStream => file.text(file.bytes(0, size));
  if (!nheRules.recognises(await readFirstObjectLeniently(text()))) {
    throw wrongCall(`${file.path} does not start with an nhe-1 entry, and no other profile holds reasoning`);
  }
  const onUnfinished = (line: number): void => void notes.push(`The unfinished entry at line ${line} was left out.`);
  return analyse(readEntries(text(), await resolvePaths(file.path), { rules: nheRules, onUnfinished }), settings);
}
