import type { Router } from 'express';
import type { Logger } from 'pino';
import type { Problem } from '../service/http/problem.js';
import type { Operation } from '../service/openapi/operation.js';
import type { Write } from '../store/store.js';
import type { StoreWalk } from '../tree/check-stored.js';
import type { TokenObserver } from './auth/tokens.js';
import type { WriteAuth } from './auth/write-auth.js';
import type { LogConfig } from './config.js';
import type { Log } from './log.js';
import type { BatchReads, BatchTree } from './sequence/sequencer.js';

export interface ExtensionContext {
  folder: string;
  log: Log;
  writeAuth: WriteAuth;
  config: LogConfig;
  logger: Logger;
}

/**
 * Returns the store keys that show which of a tenant's chains are hosted. A chain is either hosted or anchored from
 * outside, never both.
 */
export type HostedKeys = (tenant: string) => {
  /** A key that exists if the tenant has any hosted chain. */
  any: Buffer;
  /** Returns a key that exists if this chain is hosted. */
  of(tag: string): Buffer;
};

export interface NamedChain {
  chain: string;
  /** The chain's tag, as a byte string. */
  tag: string;
}

/** Stores the names of chains that are anchored from outside. `tree` does not have the request's own anchors yet. */
export interface ChainNameStore {
  /** Returns the keys that `missingNames` will read, so that they can be prefetched. */
  keysToCheck(chains: readonly NamedChain[], tree: BatchTree): Buffer[];
  /** Returns a write for each of the chains that has no readable name in the store. */
  missingNames(chains: readonly NamedChain[], tree: BatchTree, reads: BatchReads): Promise<Write[]>;
}

/** What an extension adds to a request that anchors chains. */
export interface AnchorHooks {
  hosted: HostedKeys;
  names: ChainNameStore;
}

/** What hosted records add to the log. They plug in through this interface, so that the log need not import them. */
export interface Extension extends AnchorHooks {
  routes: Router[];
  /** Describes those routes, for the OpenAPI document. */
  operations(): Promise<Operation[]>;
  tokenObserver: TokenObserver;
  /** The background check of the extension's part of the store. */
  walk: StoreWalk;
  /** Called before a problem is sent. It must never throw. */
  onProblem(problem: Problem, route: string): Promise<void>;
  start(): void;
  /**
   * Called first at shutdown. The log keeps taking writes until this resolves, so that the extension can finish its
   * own.
   */
  beginStop(): Promise<void>;
  idle(): Promise<void>;
}
