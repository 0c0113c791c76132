import type { Divergence } from '../../proofs/report/report.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { ClientOptions } from '../client/client.js';

/** A human, a service, an agent or an organisation. Prefer a stable ID to a name or an address. */
export interface Party {
  type: string;
  id: string;
}

/** The versions of the software, model, policy and adapter that were in use when an action ran. */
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
  /** The attributes that the policy considered. They are recorded in the clear. */
  attributes?: Record<string, unknown>;
  /** The action does not start after this. */
  expiresAt?: Date;
}

export interface SecurityEvent {
  type: 'recording.failed' | 'recording.degraded' | 'recording.reconciled';
  /** Text for a person to read. It holds no parameters and no content. */
  message: string;
}

export interface LogOptions extends Pick<ClientOptions, 'url' | 'token' | 'tenant' | 'purpose'> {
  /** The policy whose log and quorum must have signed each receipt. */
  policy: Policy;
  /** Send the records to a hosted chain, instead of only anchoring their heads. */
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
  /**
   * The policy. It is asked before each call, and again before a retry or the start of a queued call. Without it, every
   * call is allowed, and is recorded as having had no policy.
   */
  authorize?: (request: ActionRequest) => Decision | Promise<Decision>;
  /** The failure policy of each consequence class. A class that is not listed fails closed. */
  onFailure?: Record<string, FailurePolicy>;
  onSecurityEvent?: (event: SecurityEvent) => void;
  /** How much of the reasoning is kept. Default `full`. */
  reasoning?: 'full' | 'hash-only' | 'none';
  /** A 32-byte key that encrypts reasoning, queued parameters and kept content on this disk. */
  contentKey?: Uint8Array;
  /**
   * Keep each call's parameters, inputs and result for this long, from a second to 100 years, for `anchorlog content`.
   * It needs `contentKey`. By default only their digests are kept.
   */
  keepContent?: { retentionMs: number };
  /** How long a call waits for its receipt. Default 5,000. */
  receiptTimeoutMs?: number;
  /** How many calls may be queued. Default 100. */
  maxQueued?: number;
  /** How long to wait for another process to release the file's lock. Default 0. */
  lockWaitMs?: number;
  /**
   * Before a write, move the records to a rolled file if the chain file has reached `bytes`, or, with `daily`, if its
   * last record is of another day in UTC. By default the file only grows.
   */
  roll?: { bytes?: number; daily?: boolean };
}

export interface ToolOptions<Parameters = unknown, Result = unknown> {
  name: string;
  /** The consequence class, such as `read`, `write`, `transfer`, `commitment`, `permission` or `person`. */
  consequence: string;
  /** Default: the name. */
  verb?: string;
  /** What the tool acts on. It is recorded in the clear. Default: `tool/` and the name. */
  resource?: string | ((parameters: Parameters) => string);
  /** Overrides the failure policy of the tool's consequence class. */
  onFailure?: FailurePolicy;
  release?: Release;
  /** Further attempts after the tool fails, unless the call needed an approval. Default 0. */
  retries?: number;
  /**
   * Whether a result is a failure, for a tool that reports failure without throwing. If it throws or returns a promise,
   * the call is recorded as failed with an unknown effect, and is not retried.
   */
  failed?: (result: Result) => boolean;
  /** References to what the tool left behind, such as a receipt's ID. */
  evidence?: (result: Result) => string[];
  /** With false, a queued call ends with its process, and its parameters are never on disk. Default true. */
  resume?: boolean;
}

export interface CallOptions {
  /** The ID of the task that the call belongs to. Default: `requestId`, or else the action's own ID. */
  task?: string;
  /** The `requestId` that `recorder.reasoning` returned for the response that led to this call. */
  requestId?: string;
  /** The model's or the framework's own ID for the call. */
  toolCallId?: string;
  actor?: Party;
  onBehalfOf?: Party;
  /** The ID that `approve` returned. */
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
  /**
   * Records what the call is given after its start, such as a person's answer, and waits for the receipt.
   * @throws `not-recorded`, and the tool must then not use the input.
   */
  recordInput(input: unknown): Promise<void>;
}

export type Tool<Parameters, Result> = (parameters: Parameters, context: ToolContext) => Result | Promise<Result>;

export interface GuardedTool<Parameters, Result> {
  /**
   * Records the call and runs the tool. If the result is a stream or a generator, the outcome is recorded at its end.
   * @throws `ActionRefused` if the tool did not run, or else what the tool threw.
   */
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

/** The state of a recorder. Times are in RFC 3339 form. */
export interface RecorderStatus {
  records: number;
  /** How many of the records have a witnessed receipt. */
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

/** The second argument that the Vercel AI SDK gives to `execute`. */
export interface VercelCall {
  toolCallId: string;
  abortSignal?: AbortSignal;
  experimental_context?: unknown;
}

/** `resource` gets the input in its JSON form, where a `Date` is text. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type VercelRule = Partial<Omit<ToolOptions<any, any>, 'name' | 'resume'>>;

/** Each tool's options, by its key. The default consequence is `unclassified`. */
export type VercelRules<Tools> = { [Name in keyof Tools]?: VercelRule };
/** Gives a call's further options, such as its task or the person for whom it is made. */
export type VercelCallOptions = (call: VercelCall) => Omit<CallOptions, 'toolCallId' | 'signal'>;
