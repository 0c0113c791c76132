import type { Router } from 'express';
import type { Logger } from 'pino';
import type { Problem } from '../service/http/problem.js';
import type { Operation } from '../service/openapi/operation.js';
import type { Write } from '../store/store.js';
import type { TokenObserver } from './auth/tokens.js';
import type { WriteAuth } from './auth/write-auth.js';
import type { LogConfig } from './config.js';
import type { Log } from './log.js';
import type { Reads, TreeSoFar } from './sequence/sequencer.js';

export interface ExtensionParts {
  folder: string;
  log: Log;
  gate: WriteAuth;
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

export interface NamedChain {
  chain: string;
  /** As text. */
  tag: string;
}

/** Stores the names of chains that are anchored from outside. `tree` does not have the request's own anchors yet. */
export interface NameKeeper {
  /** The keys that `missingNames` will read. */
  keysToCheck(chains: readonly NamedChain[], tree: TreeSoFar): Buffer[];
  /** A write for each of the chains that has no readable name in the store. */
  missingNames(chains: readonly NamedChain[], tree: TreeSoFar, reads: Reads): Promise<Write[]>;
}

/** What an extension adds to a request that anchors chains. */
export interface AnchorHooks {
  hosted: HostedKeys;
  names: NameKeeper;
}

/** What hosted records add to the log, which does not import them. */
export interface Extension extends AnchorHooks {
  routes: Router[];
  /** The description of those routes. */
  operations(): Promise<Operation[]>;
  tokenObserver: TokenObserver;
  /** Called before a refusal is sent. It never throws. */
  onProblem(problem: Problem, route: string): Promise<void>;
  start(): void;
  /** The log takes writes until this resolves. */
  beginStop(): Promise<void>;
  idle(): Promise<void>;
}
