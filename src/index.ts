// `anchorlog` on Node: the client, and the recorder, which needs a disk.

export * from './client/index.js';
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
