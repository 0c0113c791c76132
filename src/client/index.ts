// This folder talks to logs and witnesses over HTTP, and this file is the `anchorlog` entry point outside Node. Start
// with client.ts for writing, reader.ts for proofs, and verify.ts for verdicts, which proofs/ decides. Nothing here may
// import from Node, since it also runs in browsers. Every name exported below must be supported for good, so there are
// few.

export { AnchorlogError } from '../../proofs/errors.js';
export { parsePolicy } from '../../proofs/tlog/policy-text.js';
export { withOrigin, type Policy } from '../../proofs/tlog/policy.js';
export type { Report } from '../../proofs/report/report.js';

export { anchorChain } from './anchoring/anchor-chain.js';
export type { AnchorOptions, AnchorResult } from './anchoring/pass.js';
export {
  Client,
  type AnchorRequest,
  type ChainHead,
  type ClientOptions,
  type Receipt,
  type WriteOptions,
} from './client.js';
export { HttpError } from './http.js';
export { proveRecord, type ProveRecordOptions } from './proving/prove-record.js';
export { LogReader, type FetchedProof, type ReaderOptions } from './reader.js';
export {
  RecordsClient,
  type AppendOptions,
  type FoundRecord,
  type HostedChain,
  type RecordQuery,
  type RecordsOptions,
} from './records.js';
export { mirrorUrl } from './sources.js';
export { verifyChain, type VerifyChainOptions } from './verify.js';
