// `anchorlog` on Node: the client, and the recorder and the audit of a folder, which need a disk.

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
} from './recorder/types.js';
