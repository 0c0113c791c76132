import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { decodeAnchor } from '../../proofs/anchor/leaf.js';
import { parseBase64, toBase64 } from '../../proofs/encoding.js';
import { AnchorlogError, malformed, quote, wrongCall } from '../../proofs/errors.js';
import { parseStrictJson } from '../../proofs/json/strict.js';
import { parseCheckpoint, type Checkpoint } from '../../proofs/tlog/checkpoint.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { fileError, readSmallFile, replaceFile, withPathInErrors } from '../files/files.js';
import { formatJsonFile } from '../files/json-file.js';
import { parseWith } from '../files/schema.js';
import { MAX_GENERATIONS } from './series.js';

const STATE_FILE = 'state.json';
/** The limit is over twice the size of two checkpoints for each of 65 servers, each with 64 ML-DSA-44 cosignatures. */
const MAX_FILE_BYTES = 64 * 1024 * 1024;

/** A checkpoint that the log signed, with its note. */
export interface SignedCheckpoint extends Checkpoint {
  note: string;
}

const count = z.int().min(0);
const signed = z.codec(z.string(), z.custom<SignedCheckpoint>(), {
  decode: (note) => ({ ...parseCheckpoint(note), note }),
  encode: ({ note }) => note,
});
const anchorLeaf = z.codec(z.string(), z.custom<Uint8Array>(), {
  decode: (text) => {
    const leaf = parseBase64(text, 'a leaf');
    if (!decodeAnchor(leaf)) throw malformed('a leaf is no anchor');
    return leaf;
  },
  encode: toBase64,
});

// What the monitor remembers about one server. Every `since` is a time on the monitor's own clock.
const serverStateSchema = z.strictObject({
  /** The largest checkpoint that the server served as its own. */
  shown: z.strictObject({ checkpoint: signed, since: count }).optional(),
  /** The oldest checkpoint that it showed which no tiles have yet proven consistent with the head. */
  unproven: z.strictObject({ checkpoint: signed, since: count }).optional(),
  /** A size that other servers have reached and this one has not. */
  owed: z.strictObject({ size: count, since: count }).optional(),
  /** The size and time of its latest cosignature; for the log, of the latest on its checkpoint. */
  cosigned: z.strictObject({ size: count, time: z.number(), since: count }).optional(),
  statuses: z.boolean().optional(),
});

// What the monitor remembers about a series that is expected to get anchors.
const seriesStateSchema = z.strictObject({
  /** The tag of its first generation. */
  tag: z.string(),
  name: z.string().nullable(),
  generations: z.int().min(1).max(MAX_GENERATIONS),
  /** The latest witnessed anchor of any generation. */
  last: z.strictObject({ index: count, time: count }).optional(),
  /** The latest anchor among the leaves that were read. It may not be witnessed yet. */
  seen: z.strictObject({ generation: z.int().min(1), index: count }).optional(),
});

const stateSchema = z.strictObject({
  version: z.literal([1, 2], 'this release reads versions 1 and 2'),
  origin: z.string(),
  /** The largest checkpoint that is proven to extend all before it. */
  head: signed.optional(),
  parties: z.record(z.string(), serverStateSchema),
  read: count,
  /** The tags of the named chains, which were looked for in all the leaves read so far. */
  named: z.array(z.string()),
  anchors: z.array(z.strictObject({ index: count, leaf: anchorLeaf })),
  /** Version 1 lacks this. */
  series: z.array(seriesStateSchema).default(() => []),
});

export type State = z.output<typeof stateSchema>;
export type SeriesState = z.output<typeof seriesStateSchema>;
export type ServerState = z.output<typeof serverStateSchema>;

/**
 * A server's key in the state file. A witness is identified by its public key, so renaming it in the policy is
 * harmless.
 */
export function serverId({ witness }: Server): string {
  return witness ? formatVkey(witness.key) : 'log';
}

export function serverStateIn(state: State, server: Server): ServerState {
  return (state.parties[serverId(server)] ??= {});
}

export async function readVersioned<Schema extends z.ZodType>(path: string, schema: Schema): Promise<z.output<Schema>> {
  const text = new TextDecoder().decode(await readSmallFile(path, MAX_FILE_BYTES));
  return withPathInErrors(path, () => parseWith(schema, parseStrictJson(text, 'the file'), 'the file'));
}

/**
 * Loads the state, or starts a new one if there is no file. A damaged file is an error, because starting afresh would
 * forget what the log has signed.
 */
export async function loadState(folder: string, origin: string): Promise<State> {
  await mkdir(folder, { recursive: true }).catch((error: unknown) => {
    throw fileError('create', folder, error);
  });
  const state = await readVersioned(join(folder, STATE_FILE), stateSchema).catch((error: unknown): State => {
    if (!(error instanceof AnchorlogError) || error.code !== 'no-file') throw error;
    return { version: 2, origin, parties: {}, read: 0, named: [], anchors: [], series: [] };
  });
  if (state.origin !== origin) throw wrongCall(`${folder} holds the state of another log, ${quote(state.origin)}`);
  return { ...state, version: 2 };
}

export function saveState(folder: string, state: State): Promise<void> {
  return replaceFile(join(folder, STATE_FILE), formatJsonFile(stateSchema.encode(state)));
}
