import type { Router } from 'express';
import type { Logger } from 'pino';
import type { Problem } from '../service/problem.js';
import type { LogConfig } from './config.js';
import type { Gate } from './gate.js';
import type { Log } from './log.js';
import type { Reads } from './sequencer.js';
import type { TokenObserver } from './tokens.js';

export interface ExtensionParts {
  folder: string;
  log: Log;
  gate: Gate;
  config: LogConfig;
  logger: Logger;
}

/** What hosted records add to the log, which does not import them. */
export interface Extension {
  routes: Router[];
  /** Called in the turn of a request to anchor these chains from outside. @throws why it may not. */
  requireAnchorable(tenant: string, chains: readonly string[], reads: Reads): Promise<void>;
  tokenObserver: TokenObserver;
  /** Called before a refusal is sent. It never throws. */
  onProblem(problem: Problem, route: string): Promise<void>;
  start(): void;
  /** The log takes writes until this resolves. */
  beginStop(): Promise<void>;
  idle(): Promise<void>;
}
