/** The bucket's checkpoint, as it was read. */
export interface BucketCheckpoint {
  note: string;
  /** Its ETag. */
  version: string | undefined;
}

/**
 * The object storage to which a log is copied. What a put wrote can be read once it returns, and a put that fails may
 * still take effect. Every call ends at once when its signal is aborted. Failures are `AnchorlogError`s whose messages
 * hold no secret.
 */
export interface Bucket {
  readCheckpoint(signal: AbortSignal): Promise<BucketCheckpoint | undefined>;
  putTile(path: string, body: Uint8Array, signal: AbortSignal): Promise<void>;
  /**
   * Replaces the checkpoint. It fails if the bucket's is no longer `expected`, provided that the server supports
   * conditions.
   */
  putCheckpoint(note: string, expected: BucketCheckpoint | undefined, signal: AbortSignal): Promise<void>;
  /** Replaces the cosigned checkpoints that date the leaves. */
  putCosigned(json: string, signal: AbortSignal): Promise<void>;
  close(): void;
}
