import { z } from 'zod';
import { HASH_BYTES } from '../proofs/encoding.js';
import { MIRROR_INFO_TYPE, SIZE_TYPE } from '../proofs/tlog/witness-protocol.js';
import { openApiDocument } from '../src/service/openapi/document.js';
import { bytes, ok, text, withTag, type Operation } from '../src/service/openapi/operation.js';
import { STORE_REFUSALS, type Refusal } from '../src/service/openapi/problems.js';
import { readOperations } from '../src/service/openapi/read-operations.js';
import {
  PRIVATE_READS,
  PUBLIC_READS,
  READ_TOKEN_SCHEME,
  serverOperations,
  type ReadSecurity,
} from '../src/service/openapi/server-operations.js';
import { hex } from '../src/service/openapi/values.js';
import type { WitnessConfig } from './config.js';

const origin = hex(HASH_BYTES).describe("The SHA-256 of the log's origin.");
const cosignature = text(z.string().regex(/^(— [^ ]+ [A-Za-z0-9+/=]+\n)+$/));
const latest = {
  'Anchorlog-Latest': z
    .string()
    .optional()
    .describe('The latest checkpoint that it accepted, signed by the log, in base64.'),
};
const COSIGNED = 'Cosigned: a signature line for each key of the witness.';
const mirrorInfo = {
  [MIRROR_INFO_TYPE]: z
    .string()
    .regex(/^[0-9]+\n[0-9]+\n\n$/)
    .describe('The size of a pending checkpoint, the first leaf that the mirror lacks, and an empty ticket.'),
};
const submissionRefusals: Refusal[] = ['400 bad-request', '404 unknown-log', '503 stopping', ...STORE_REFUSALS];

/** Describes the two routes to which a log sends its checkpoints and leaves. */
function submissionOperations(isMirror: boolean): Operation[] {
  return withTag('Submissions', [
    {
      route: 'POST /add-checkpoint',
      id: 'addCheckpoint',
      summary: 'Offer a checkpoint',
      description: `As c2sp.org/${isMirror ? 'tlog-mirror' : 'tlog-witness'} defines it.`,
      body: text(z.string().describe('`old SIZE`, a consistency path, a blank line, and the signed checkpoint.')),
      answers: {
        ...(isMirror
          ? ok('Pending. It is cosigned once its leaves have come.', text(z.literal('')))
          : ok(COSIGNED, cosignature)),
        409: {
          description: 'The old size is wrong, and this is the right one.',
          content: { [SIZE_TYPE]: z.string().regex(/^[0-9]+\n$/) },
          headers: latest,
        },
      },
      refusals: [...submissionRefusals, '403 bad-signature', '413 too-large', '422 inconsistent'],
      refusalHeaders: { 422: latest },
    },
    {
      route: 'POST /add-entries',
      id: 'addEntries',
      summary: 'Upload the leaves of a pending checkpoint',
      description:
        'As c2sp.org/tlog-mirror defines it. The mirror issues no tickets. It takes a signed checkpoint as one, in ' +
        'place of `add-checkpoint`, if nothing is pending and the upload holds all of the new leaves.',
      headers: { 'Content-Encoding': z.enum(['gzip', 'identity']).optional().describe('How the body is compressed.') },
      body: bytes,
      answers: {
        ...ok(COSIGNED, cosignature, {
          'Accept-Encoding': z.literal('gzip'),
          'Anchorlog-Ticket': z.literal('checkpoint'),
        }),
        202: { description: 'The upload ended early. Its whole packages are stored.', content: mirrorInfo },
        409: { description: 'The upload starts or ends in the wrong place.', content: mirrorInfo },
      },
      refusals: [
        ...submissionRefusals,
        '415 bad-encoding',
        '422 no-checkpoint',
        '422 bad-proof',
        '422 anchor-rule',
        '503 low-disk',
      ],
    },
  ]);
}

/** A witness serves many logs, so it puts the hash of the log's origin before the path of each read. */
function underOrigin(read: Operation): Operation {
  return {
    ...read,
    route: read.route.replace(' /', ' /{origin}/') as Operation['route'],
    path: { origin, ...read.path },
    refusals: [...read.refusals, '400 bad-request', '404 unknown-log'],
  };
}

/** Describes a route in checkpoint mode. A mirror's routes still exist there, and refuse with a code that says why. */
function inCheckpointMode(operation: Operation, guard: ReadSecurity): Operation {
  if (['addCheckpoint', 'getCheckpoint'].includes(operation.id)) return operation;
  const readRefusals: Refusal[] = [...guard.refusals, '400 bad-request', '404 not-found', '503 busy'];
  return {
    ...operation,
    tag: 'Mirrors only',
    description: 'Always refused, since this witness keeps only checkpoints.',
    answers: {},
    refusals: ['404 checkpoints-only', ...(operation.body ? [] : readRefusals), ...STORE_REFUSALS],
  };
}

/** Builds the witness's OpenAPI document. */
export function describeWitness(config: Pick<WitnessConfig, 'mode' | 'read_token_sha256'>): object {
  const isMirror = config.mode === 'mirror';
  const isPrivate = config.read_token_sha256 !== undefined;
  const guard = isPrivate ? PRIVATE_READS : PUBLIC_READS;
  const logOperations = [
    ...submissionOperations(isMirror),
    ...readOperations({ guard, isLog: false }).map(underOrigin),
  ];
  return openApiDocument({
    title: 'anchorlog witness',
    summary: isMirror
      ? "A mirror: it holds all of a log's leaves, cosigns its checkpoints, and vouches for its chains."
      : "A witness in checkpoint mode: it cosigns a log's checkpoints, and holds no leaves.",
    tokens: isPrivate ? READ_TOKEN_SCHEME : {},
    operations: [
      ...logOperations.map((operation) => (isMirror ? operation : inCheckpointMode(operation, guard))),
      ...withTag('Server', [
        {
          route: 'GET /about',
          id: 'getAbout',
          summary: "Get the witness's keys, addresses and log lists",
          answers: ok('For people to read.', text(z.string())),
          refusals: [],
        },
      ]),
      ...serverOperations(guard, ['503 stopping']),
    ],
  });
}
