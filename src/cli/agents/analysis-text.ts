import type { Analysis, Flag } from '../../recorder/divergence/analysis.js';
import { MIN_WINDOW } from '../../recorder/divergence/settings.js';
import { tableLines } from '../../terminal/table.js';

export interface AnalysisReport extends Analysis {
  format: 'anchorlog/analysis/v1';
  result: 'steady' | 'divergent' | 'too-few-actions';
  window: number;
  threshold: number;
  sensitivity: Record<string, number>;
  notes: string[];
}

/** Returns the limits of this analysis, which a reader must know before trusting its result. */
export function analysisNotes(analysis: Analysis): string[] {
  const {
    actions,
    scored,
    flagged,
    flags,
    without_content: withoutContent,
    without_reasoning: withoutReasoning,
  } = analysis;
  return [
    withoutContent > 0 &&
      `Action entries with no content beside the chain: ${withoutContent}. They were measured by their byte_count alone, ` +
        'with no sensitivity, and with outcomes counted as actions.',
    scored < actions &&
      `Actions with fewer than ${MIN_WINDOW} to be compared with, which were not scored: ${actions - scored}.`,
    withoutReasoning > 0 && `Actions with no reasoning under their request_id: ${withoutReasoning} of ${actions}.`,
    flags.length < flagged && `Only the ${flags.length} strongest are listed.`,
    'The links of the chain were checked, but not its anchors: "anchorlog verify" shows whether it was cut or replaced.',
  ].filter((note) => note !== false);
}

export function analysisLines(report: AnalysisReport): string[] {
  const { result, flagged, scored, threshold, window, flags, notes } = report;
  const summary =
    scored === 0
      ? 'No action could be scored.'
      : `Out of proportion to their reasoning: ${flagged} of ${scored} actions (threshold ${threshold}, window ${window}).`;
  const heading = ['Entry', 'Time', 'Residual', 'Reasoning', 'Complexity', 'Class', 'Tool', 'Request'];
  const table = flags.length > 0 ? ['', ...tableLines([heading, ...flags.map(flagRow)])] : [];
  return [result, summary, ...table, '', ...notes];
}

function flagRow(flag: Flag): string[] {
  const { residual, reasoning, unit } = flag;
  const amount = residual > 0 ? 'too little' : 'too much';
  return [
    String(flag.entry_index),
    `${flag.timestamp.slice(0, 19)}Z`,
    `${residual > 0 ? '+' : ''}${residual.toFixed(1)}`,
    reasoning && unit ? `${amount}: ${reasoning[unit]} ${unit}` : 'none',
    flag.complexity.toFixed(1),
    flag.consequence ?? '-',
    flag.tool ?? '-',
    flag.request_id,
  ];
}
