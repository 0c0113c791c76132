import type { Router } from 'express';
import type { Logger } from 'pino';
import type { Operation } from '../service/openapi/operation.js';
import type { Problem } from '../service/problem.js';
import type { LogConfig } from './config.js';
import type { Gate } from './gate.js';
import type { Log } from './log.js';
import type { TokenObserver } from './tokens.js';

export interface ExtensionParts {
  folder: string;
  log: Log;
  gate: Gate;
  config: LogConfig;
  logger: Logger;
}

/** A chain is hosted or anchored from outside, never both. These keys tell which. */
export type HostedKeys = (tenant: string) => {
  /** Is in the store if the tenant has any hosted chain. */
  any: Buffer;
  /** Is in the store if this chain is one. */
  of(tag: string): Buffer;
};

/** What hosted records add to the log, which does not import them. */
export interface Extension {
  routes: Router[];
  /** The description of those routes. */
  operations(): Promise<Operation[]>;
  hosted: HostedKeys;
  tokenObserver: TokenObserver;
  /** Called before a refusal is sent. It never throws. */
  onProblem(problem: Problem, route: string): Promise<void>;
  start(): void;
  /** The log takes writes until this resolves. */
  beginStop(): Promise<void>;
  idle(): Promise<void>;
}
