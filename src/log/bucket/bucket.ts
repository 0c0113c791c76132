/** The bucket's checkpoint, as it was read. */
export interface Held {
  note: string;
  /** Its ETag. */
  version: string | undefined;
}

/**
 * Where a log is copied to. What a put wrote can be read once it returns; one that fails may still take effect.
 * Every call ends at once when its signal does. Failures are `AnchorlogError`s whose messages hold no secret.
 */
export interface Bucket {
  readCheckpoint(signal: AbortSignal): Promise<Held | undefined>;
  putTile(path: string, body: Uint8Array, signal: AbortSignal): Promise<void>;
  /** Fails if the checkpoint is no longer `over`, where the server can tell. */
  putCheckpoint(note: string, over: Held | undefined, signal: AbortSignal): Promise<void>;
  close(): void;
}
