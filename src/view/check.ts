import type { QuestionOptions } from '../../proofs/options.js';
import type { AuditReport, ChainReport, Report } from '../../proofs/report/report.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { ChainDetails } from './chain-details.js';
import type { Child } from './markup.js';

/** The options of a check that a report may show. No key or token is among them. */
export interface ShownSettings extends Omit<QuestionOptions, 'bundle'> {
  policy?: Policy;
  tenant?: string;
  chain?: string;
  firstRecord?: number;
  profile?: string;
  openedBy?: string;
  signedBy?: string;
  keysChain?: string;
  exclude?: readonly string[];
  encoding?: string;
  log?: string;
}

/** How a check was called. */
export interface Call {
  /** The files or the folder, as they were named. */
  paths: readonly string[];
  settings: ShownSettings;
  /** The options that name files, by their flags. */
  files: Record<string, string | readonly string[] | undefined>;
  /** Whether the servers were asked with tokens. */
  hasReadTokens: boolean;
  /** The program that made the check, with its version and, for the page, where it came from. */
  program: string;
  /** Why that program may not be trusted. */
  warning?: string;
}

/** What a check gave. */
export interface Result {
  report: Report | AuditReport;
  /** By the tag of each chain. */
  details: Map<string, ChainDetails>;
}

/** All that is needed to draw a report. */
export interface Check extends Result {
  call: Call;
  /** Rewords advice, which is written for the command. Without it, advice is shown as it is. */
  reword?: (advice: string) => Child;
}

export interface ChainResult {
  report: ChainReport;
  details?: ChainDetails;
}
