// This folder is everything that an auditor must trust: the formats, the proofs and the verdict. It does no I/O of its
// own and runs in a browser as well as on Node. Start at verify.ts for one chain, or audit.ts for a whole tenant.
// This file is the public API, `anchorlog/proofs`. Every export must stay compatible for good, so there are few.

export { AnchorlogError } from './errors.js';

export { leafHash, rootOf } from './merkle/hash.js';
export { checkConsistency, checkInclusion, type TreeHead } from './merkle/check.js';

export { parsePolicy } from './tlog/policy-text.js';
export { withOrigin, type Policy } from './tlog/policy.js';
export { verifyCheckpoint, type CheckedCheckpoint } from './tlog/trust.js';
export { verifyInclusionProof, type ProvenLeaf } from './tlog/inclusion-proof.js';
export { verifyConsistencyProof } from './tlog/consistency-proof.js';
export { verifyCoseReceipt } from './cose/verify.js';
export { verifyRecordProof, type ProvenRecord } from './hosted/record-proof.js';

export { chainTag } from './anchor/names.js';
export { decodeAnchor, type Anchor } from './anchor/leaf.js';

export { verifyOffline, type ChainInput, type VerifyOptions } from './verify.js';
export type { Divergence, Report } from './report/report.js';
export { RecordError } from './profiles/profile.js';
export type { ByteStream, ChainContext, Finding, Profile, Vocabulary } from './profiles/profile.js';
