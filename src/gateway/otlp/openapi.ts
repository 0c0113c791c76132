import { z } from 'zod';
import { REPORT_WINDOW } from '../../recorder/chain/report-keys.js';
import { binary, json, withTag, type Content, type Operation } from '../../service/openapi/operation.js';
import { PROBLEM_HEADERS } from '../../service/openapi/problems.js';
import { MAX_BODY_BYTES } from '../bodies.js';
import { SIGNALS } from './encodings.js';
import { MAX_ITEMS } from './limits.js';

const either = (schema: z.ZodType): Content => ({ 'application/x-protobuf': binary, ...json(schema) });
const figure = (count: number): string => count.toLocaleString('en-US');

const status = either(z.object({ message: z.string() }).meta({ id: 'Status', description: 'A `google.rpc.Status`.' }));

const ERRORS = {
  400: 'The body cannot be decoded, or nests too deep. Nothing is recorded.',
  401: "The request lacks the gateway's token.",
  413: `The body has over ${MAX_BODY_BYTES / 2 ** 20} MiB, packed or unpacked, over ${figure(MAX_ITEMS)} items, or too many values. Nothing is recorded.`,
  415: 'The type or the encoding is another.',
  500: 'The gateway has a fault.',
  503: 'The disk refused the records, or the gateway is busy or shutting down. Send the request again.',
};

function operation(path: `/${string}`, id: string, summary: string): Omit<Operation, 'tag'> {
  const { resources, rejected } = SIGNALS[path]!;
  const partialSuccess = z.object({ [rejected]: z.string().regex(/^\d+$/), errorMessage: z.string() }).optional();
  const errors = Object.entries(ERRORS).map(([code, description]) => {
    return [code, { description, content: status, headers: PROBLEM_HEADERS[Number(code)] }] as const;
  });
  return {
    route: `POST ${path}`,
    id,
    summary,
    description: `This is OTLP/HTTP, answered in the request's type. Other items are passed over, and so is a repeat of one of the last ${figure(REPORT_WINDOW)}.`,
    security: [{ gateway: [] }],
    headers: { 'Content-Encoding': z.enum(['gzip', 'identity']).optional() },
    body: either(z.object({ [resources]: z.array(z.object({})).optional() })),
    answers: {
      200: {
        description: 'The records are on disk. `partialSuccess` counts the items that are malformed.',
        content: either(z.object({ partialSuccess })),
      },
      ...Object.fromEntries(errors),
    },
    refusals: [],
  };
}

export const otlpOperations = withTag('OpenTelemetry', [
  operation('/v1/traces', 'exportTraces', 'Record spans of tools, agents, models and MCP as observed'),
  operation('/v1/logs', 'exportLogs', "Record events of generative AI, and coding agents' tool calls, as observed"),
]);
