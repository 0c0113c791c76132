import { z } from 'zod';
import { openApiDocument } from '../service/openapi/document.js';
import { json, ok, withTag, type Operation } from '../service/openapi/operation.js';
import type { Refusal } from '../service/openapi/problems.js';
import { otlpOperations } from './otlp/openapi.js';
import { actionRequest, approvalRequest, inputReport, outcomeReport } from './messages.js';

const security = [{ gateway: [] }];
const path = { id: z.string().describe('The `action_id`.') };
const TOKEN: Refusal[] = ['401 no-token', '401 bad-token'];
const BODY: Refusal[] = [...TOKEN, '400 bad-request', '413 too-large'];

const actionOperations = withTag('Actions', [
  {
    route: 'POST /v1/actions',
    id: 'requestAction',
    summary: 'Ask to act',
    description: "Act only after a 201. For a tool that the gateway's config lists, that rule wins over the request's.",
    security,
    body: json(actionRequest),
    answers: {
      201: {
        description: 'The request is witnessed, or its failure policy lets it run.',
        content: json(z.object({ action_id: z.string() })),
      },
    },
    refusals: [
      ...BODY,
      '403 denied',
      '403 approval-required',
      '403 approval-invalid',
      '403 approval-mismatch',
      '403 authority-expired',
      '422 bad-parameters',
      '503 not-recorded',
      '503 queue-full',
      '503 lease-expired',
      '503 cancelled',
      '503 too-many-actions',
      '503 stopping',
    ],
  },
  {
    route: 'POST /v1/actions/{id}/input',
    id: 'recordInput',
    summary: 'Record what a running action is given',
    description: 'Use the input only after a 204. A refusal leaves the action open.',
    security,
    path,
    body: json(inputReport),
    answers: { 204: { description: "The input is witnessed, or the action's failure policy lets it be used." } },
    refusals: [...BODY, '404 not-open', '422 bad-parameters', '503 not-recorded'],
  },
  {
    route: 'POST /v1/actions/{id}/outcome',
    id: 'reportOutcome',
    summary: 'Report how an action ended',
    security,
    path,
    body: json(outcomeReport),
    answers: { 204: { description: 'The outcome is on disk.' } },
    refusals: [...BODY, '404 not-open', '503 not-recorded'],
  },
  {
    route: 'POST /v1/approvals',
    id: 'approve',
    summary: "Record a person's consent to one call",
    description:
      'The call must have the same tool, verb, resource, consequence, principal and parameters, and any evidence that starts with `function:`.',
    security,
    body: json(approvalRequest),
    answers: { 201: { description: 'The approval is on disk.', content: json(z.object({ approval_id: z.string() })) } },
    refusals: [...BODY, '422 bad-parameters', '503 not-recorded', '503 stopping'],
  },
]);

const status = z.object({
  records: z.int(),
  witnessed: z.int(),
  failure: z.object({ reason: z.string(), message: z.string() }).nullable(),
  queue: z.array(z.object({ actionId: z.string(), tool: z.string(), expiresAt: z.string() })),
  obligations: z.array(
    z.object({ actionId: z.string(), tool: z.string(), owner: z.string(), deadline: z.string(), overdue: z.boolean() }),
  ),
});

const serverOperations: Operation[] = withTag('Server', [
  {
    route: 'GET /v1/status',
    id: 'getStatus',
    summary: 'Count the records, and list queued calls and open obligations',
    security,
    answers: ok("The recorder's state.", json(status)),
    refusals: TOKEN,
  },
  {
    route: 'GET /readyz',
    id: 'getReadiness',
    summary: 'Say whether recording works',
    answers: ok('No failure of the disk or the log is known.', json(z.object({ ready: z.literal(true) }))),
    refusals: ['503 not-recorded'],
  },
]);

export function describeGateway(): object {
  return openApiDocument({
    title: 'anchorlog gateway',
    summary: "A chain's recorder, which has each action witnessed before it runs.",
    conventions:
      'Errors, except those of OTLP, are problem documents with a stable `code`. Numbers are digested with their exact value.',
    tokens: { gateway: 'ANCHORLOG_GATEWAY_TOKEN, or the token that the gateway printed.' },
    operations: [...actionOperations, ...otlpOperations, ...serverOperations],
  });
}
