import type { Divergence } from '../../proofs/report/report.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { ClientOptions } from '../client/client.js';

/** A human, a service, an agent or an organisation. Prefer a stable ID to a name or an address. */
export interface Party {
  type: string;
  id: string;
}

/** What was in force when an action ran. */
export interface Release {
  software?: string;
  model?: string;
  policyBundle?: string;
  adapter?: string;
}

/** What becomes of a call whose request gets no witnessed receipt. */
export type FailurePolicy =
  | { mode: 'fail-closed' }
  | { mode: 'queue'; leaseMs: number }
  | { mode: 'degraded'; owner: string; deadlineMs: number };

export interface ActionRequest {
  tool: string;
  verb: string;
  resource: string;
  consequence: string;
  parameters: unknown;
  actor: Party;
  onBehalfOf?: Party;
  task: string;
}

export interface Decision {
  decision: 'allow' | 'deny' | 'require-approval';
  policyId: string;
  policyVersion: string;
  /** What the policy looked at. It goes into the record as it is. */
  attributes?: Record<string, unknown>;
  /** The action does not start after this. */
  expiresAt?: Date;
}

export interface SecurityEvent {
  type: 'recording.failed' | 'recording.degraded' | 'recording.reconciled';
  /** For a person. It holds no parameters and no content. */
  message: string;
}

export interface LogOptions extends Pick<ClientOptions, 'url' | 'token' | 'tenant' | 'purpose'> {
  /** What a receipt must meet. */
  policy: Policy;
  /** Send the records to a hosted chain, in place of anchoring their heads. */
  hosted?: boolean;
  /** Accept a policy with `quorum none`, under which no witness has seen a receipt. */
  trustLog?: boolean;
}

export interface RecorderOptions {
  /** The chain file. The recorder's other files are in a folder of the same name with `.recorder` added. */
  file: string;
  chain: string;
  /** Default `aat-ref-1`. Reasoning needs `nhe-1`. */
  profile?: 'aat-ref-1' | 'nhe-1';
  log: LogOptions;
  actor: Party;
  onBehalfOf?: Party;
  release?: Release;
  /** Asked before each call, and again before one that waited. Without it, every call is allowed, and recorded so. */
  authorize?: (request: ActionRequest) => Decision | Promise<Decision>;
  /** By consequence class. Any other class fails closed. */
  onFailure?: Record<string, FailurePolicy>;
  onSecurityEvent?: (event: SecurityEvent) => void;
  /** How much of the reasoning is kept. Default `full`. */
  reasoning?: 'full' | 'hash-only' | 'none';
  /** 32 bytes, under which reasoning and queued parameters are encrypted on this disk. */
  contentKey?: Uint8Array;
  /** How long a call waits for its receipt. Default 5,000. */
  receiptTimeoutMs?: number;
  /** How many calls may be queued. Default 100. */
  maxQueued?: number;
  /** How long to wait for another process to let go of the file. Default 0. */
  lockWaitMs?: number;
}

export interface ToolOptions<Parameters = unknown, Result = unknown> {
  name: string;
  /** Such as `read`, `write`, `transfer`, `commitment`, `permission` or `person`. */
  consequence: string;
  /** Default: the name. */
  verb?: string;
  /** It is recorded in the open. Default: `tool/` and the name. */
  resource?: string | ((parameters: Parameters) => string);
  /** In place of that of its consequence class. */
  onFailure?: FailurePolicy;
  release?: Release;
  /** Further attempts after the tool fails, unless the call needed an approval. Default 0. */
  retries?: number;
  /** For a tool that reports failure in its result. */
  failed?: (result: Result) => boolean;
  /** References to what the tool left behind, such as a receipt's ID. */
  evidence?: (result: Result) => string[];
  /** With false, a queued call ends with its process, and its parameters are never on disk. Default true. */
  resume?: boolean;
}

export interface CallOptions {
  /** Default: the request's ID, or else the action's own. */
  task?: string;
  /** From `recorder.reasoning`. */
  requestId?: string;
  actor?: Party;
  onBehalfOf?: Party;
  /** From `approve`. */
  approval?: string;
  evidence?: string[];
  /** Withdraws a call that has not started. The tool gets it too. */
  signal?: AbortSignal;
}

export interface ApprovalOptions extends Pick<CallOptions, 'task' | 'onBehalfOf' | 'evidence'> {
  by: Party;
  expiresAt?: Date;
}

export interface ToolContext {
  /** The same for each attempt, so it serves as an idempotency key downstream. */
  actionId: string;
  signal?: AbortSignal;
}

export type Tool<Parameters, Result> = (parameters: Parameters, context: ToolContext) => Result | Promise<Result>;

export interface GuardedTool<Parameters, Result> {
  /** @throws `ActionRefused` if the tool did not run, and else whatever the tool threw. */
  (parameters: Parameters, options?: CallOptions): Promise<Result>;
  /** Records a person's consent to one call with exactly these parameters, and gives the approval's ID. */
  approve(parameters: Parameters, options: ApprovalOptions): Promise<string>;
}

export interface Coverage {
  format: 'anchorlog/coverage/v1';
  chain: string;
  profile: string;
  tools: { name: string; verb: string; consequence: string; onFailure: FailurePolicy; retries: number }[];
}

/** Times are RFC 3339. */
export interface RecorderStatus {
  records: number;
  /** How many of them have a witnessed receipt. */
  witnessed: number;
  /** Why recording is failing, if it is. */
  failure: { reason: string; message: string } | null;
  queue: { actionId: string; tool: string; expiresAt: string }[];
  /** Degraded actions that are not yet reconciled. */
  obligations: { actionId: string; tool: string; owner: string; deadline: string; overdue: boolean }[];
}

export interface Reconciliation extends RecorderStatus {
  /** How many records the log has taken since the recorder was opened. */
  sent: number;
  /** Set if the log holds a chain that the file contradicts. Nothing is sent from then on. */
  divergence: (Divergence & { reason: string; detail: string }) | null;
}
