// This folder has everything that is built on `proofs/`, apart from the witness: the log, its clients, the recorder,
// the commands and the web page. docs/internals/architecture.md says which folder does what, and what each may import.
// This file is the public API of `anchorlog` on Node: the client, plus the recorder and the audit of a folder, which
// need a disk. Every export must stay compatible.

export * from './client/index.js';
export type { AuditReport } from '../proofs/report/report.js';
export { auditFolder, type AuditFolderOptions } from './auditor/audit-folder.js';
export { ActionRefused } from './recorder/errors.js';
export { Recorder } from './recorder/recorder.js';
export type {
  ActionRequest,
  CallOptions,
  Coverage,
  Decision,
  FailurePolicy,
  GuardedTool,
  Reconciliation,
  RecorderOptions,
  RecorderStatus,
  SecurityEvent,
  ToolOptions,
  VercelCallOptions,
  VercelRules,
} from './recorder/types.js';
