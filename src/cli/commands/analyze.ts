import { InvalidArgumentError, type Command } from 'commander';
import { AnchorlogError } from '../../../proofs/errors.js';
import { glimpseFirstObject } from '../../../proofs/json/lenient.js';
import { nheRules } from '../../../proofs/profiles/nhe.js';
import { RecordError, type ByteStream } from '../../../proofs/profiles/profile.js';
import type { Analysis } from '../../recorder/divergence/analysis.js';
import { DEFAULTS, MAX_WINDOW, MIN_WINDOW, type DivergenceSettings } from '../../recorder/divergence/settings.js';
import { EXIT, withExample } from '../../service/command.js';
import { printAll, printJson, remark } from '../../service/terminal.js';
import { analysisLines, notesOn, type AnalysisReport } from '../analysis-text.js';
import { ChainFile } from '../chain-file.js';
import { flags, wholeNumber, wrongCall } from '../options.js';

const MAX_NUMBER = 1_000_000;

type Weight = [consequence: string, weight: number];

interface AnalyzeFlags {
  window: number;
  threshold: number;
  sensitivity?: Weight[];
  json?: boolean;
}

export function addAnalyzeCommand(program: Command): void {
  withExample(program.command('analyze'), 'anchorlog analyze agent.jsonl --sensitivity transfer=10')
    .summary('list actions that are out of proportion to their reasoning')
    .description(
      'Compare each action of an nhe-1 chain, and the reasoning that led to it, with those before it. Anchors are not ' +
        'checked. Exits 0 if none stands out, 3 if some do or there are too few to tell, and 1 for a broken chain.',
    )
    .argument('<file>', 'the chain')
    .option('--window <n>', 'how many actions to compare with', wholeNumber(MIN_WINDOW, MAX_WINDOW), DEFAULTS.window)
    .option('--threshold <k>', 'how many standard deviations stand out', positiveNumber, DEFAULTS.threshold)
    .option('--sensitivity <class=weight...>', 'the weight of a consequence class, where read has 1', addWeight)
    .addOption(flags.json())
    .action(analyze);
}

function positiveNumber(text: string): number {
  const value = /^\d*\.?\d+$/.test(text.trim()) ? Number(text) : NaN;
  if (value > 0 && value <= MAX_NUMBER) return value;
  throw new InvalidArgumentError(`Expected a number above 0 and up to ${MAX_NUMBER}, such as 3.5.`);
}

function addWeight(text: string, earlier: Weight[] = []): Weight[] {
  const [, consequence, weight] = /^(.+)=(.*)$/.exec(text) ?? [];
  if (!consequence) throw new InvalidArgumentError('Expected CLASS=WEIGHT, such as transfer=10, after the file.');
  return [...earlier, [consequence.trim(), positiveNumber(weight!)]];
}

async function analyze(path: string, options: AnalyzeFlags): Promise<void> {
  const { window, threshold } = options;
  const sensitivity = new Map([...DEFAULTS.sensitivity, ...(options.sensitivity ?? [])]);
  const notes: string[] = [];
  let analysis: Analysis;
  try {
    analysis = await ChainFile.use(path, (file) => analyzeFile(file, { window, threshold, sensitivity }, notes));
  } catch (error) {
    if (error instanceof RecordError) remark(`${path} is broken at line ${error.line}: ${error.message}`);
    else if (error instanceof AnchorlogError && error.code === 'content-mismatch') remark(`${path}: ${error.message}`);
    else throw error;
    const line = error instanceof RecordError ? error.line : null;
    if (options.json) printJson({ reason: error.code, detail: error.message, line });
    process.exitCode = EXIT.failed;
    return;
  }

  const calm = analysis.scored > 0 ? 'steady' : 'too-few-actions';
  const report: AnalysisReport = {
    format: 'anchorlog/analysis/v1',
    result: analysis.flagged > 0 ? 'divergent' : calm,
    window,
    threshold,
    sensitivity: Object.fromEntries(sensitivity),
    notes: [...notes, ...notesOn(analysis)],
    ...analysis,
  };
  process.exitCode = report.result === 'steady' ? EXIT.ok : EXIT.unconfirmed;
  if (options.json) printJson(report);
  else printAll(analysisLines(report));
}

async function analyzeFile(file: ChainFile, settings: DivergenceSettings, notes: string[]): Promise<Analysis> {
  // They load a schema library, which other commands do without.
  const { readEntries } = await import('../../recorder/chain/entries.js');
  const { pathsOf } = await import('../../recorder/chain/folder.js');
  const { analyse } = await import('../../recorder/divergence/analysis.js');

  const { size } = await file.stat();
  const text = (): ByteStream => file.text(file.bytes(0, size));
  if (!nheRules.recognises(await glimpseFirstObject(text()))) {
    throw wrongCall(`${file.path} does not start with an nhe-1 entry, and no other profile holds reasoning`);
  }
  const onUnfinished = (line: number): void => void notes.push(`The unfinished entry at line ${line} was left out.`);
  return analyse(readEntries(text(), await pathsOf(file.path), { rules: nheRules, onUnfinished }), settings);
}
