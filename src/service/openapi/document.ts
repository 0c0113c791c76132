// This folder builds the OpenAPI document that each server serves at `/openapi.json`, and describes the routes that
// both servers share. Start with `operation.ts`, which says how one route is described, and then this file.
// Nothing here handles a request, so a description must change with its route. The tests in `test/service/openapi/`
// compare the two, and `npm run docs` makes docs/reference/routes.md from the descriptions.

import { z } from 'zod';
import { version } from '../../terminal/program.js';
import type { Content, Fields, Operation, ResponseDescription } from './operation.js';
import { CAUSES, GATEWAY_CAUSES, problem, PROBLEM_HEADERS, type Refusal } from './problems.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const CONVENTIONS = `This describes the server as it is configured. Errors are problem documents with a stable \`code\`.
Hashes in JSON are base64, except \`head\`, \`tag\` and those inside a record, which are hex.
Hex is lowercase, and base64 is standard and padded. Each GET route answers HEAD too, and is open to any origin.
No answer is proof by itself: check its signatures against a policy that did not come from this server.`;

/** What a server says about itself, from which its document is built. */
export interface ApiDescription {
  title: string;
  summary: string;
  /** A description of each kind of bearer token, under the name that an operation's `security` uses. */
  tokens: Record<string, string>;
  operations: Operation[];
  /** What holds for every route. Default: what does for a log and a witness. */
  conventions?: string;
}

/** Builds a server's OpenAPI 3.1 document. */
export function openApiDocument(api: ApiDescription): object {
  const { title, summary, tokens, operations, conventions = CONVENTIONS } = api;
  const schemas = new SchemaConverter();
  const paths: Record<string, Record<string, object>> = {};
  for (const operation of operations) {
    const [method, path] = operation.route.split(' ') as [string, string];
    paths[path] ??= {};
    paths[path][method.toLowerCase()] = operationObject(operation, schemas);
  }
  return {
    openapi: '3.1.0',
    info: { title, summary, description: conventions, version },
    // Relative to this document, so that it holds behind a proxy that adds a prefix to the path.
    servers: [{ url: '.' }],
    tags: Array.from(new Set(operations.map(({ tag }) => tag)), (name) => ({ name })),
    paths,
    components: {
      schemas: schemas.named,
      securitySchemes: mapValues(tokens, (description) => ({ type: 'http', scheme: 'bearer', description })),
    },
  };
}

function operationObject(operation: Operation, schemas: SchemaConverter): object {
  const { id, tag, summary, description, security = [], path, query, headers, body, answers } = operation;
  const parameters = Object.entries({ path, query, header: headers }).flatMap(([place, fields]) =>
    Object.entries(schemas.fields(fields) ?? {}).map(([name, field]) => ({ name, in: place, ...field })),
  );
  const response = ({ description, content, headers }: ResponseDescription): object => ({
    description,
    headers: schemas.fields(headers),
    content: content && schemas.content(content),
  });
  return {
    operationId: id,
    tags: [tag],
    summary,
    description,
    security,
    parameters,
    requestBody: body && { required: true, content: schemas.content(body) },
    responses: { ...problemResponses(operation, schemas), ...mapValues(answers, response) },
  };
}

/** Makes one response for each status that the route can refuse with, which lists the codes and their causes. */
function problemResponses({ refusals, refusalHeaders }: Operation, schemas: SchemaConverter): Record<number, object> {
  const byStatus: Record<string, Refusal[]> = {};
  for (const refusal of new Set<Refusal>([...refusals, '500 internal'])) {
    const status = refusal.slice(0, 3);
    byStatus[status] ??= [];
    byStatus[status].push(refusal);
  }

  const causes = { ...CAUSES, ...GATEWAY_CAUSES };
  const codeOf = (refusal: Refusal): string => refusal.slice(4);
  return mapValues(byStatus, (sameStatus, key) => {
    const status = Number(key);
    const properties = {
      status: { type: 'integer', const: status },
      code: { type: 'string', enum: sameStatus.map(codeOf) },
    };
    return {
      description: sameStatus.map((refusal) => `- \`${codeOf(refusal)}\`: ${causes[refusal]}`).join('\n'),
      headers: schemas.fields(refusalHeaders?.[status] ?? PROBLEM_HEADERS[status]),
      content: {
        'application/problem+json': { schema: { allOf: [schemas.convert(problem), { type: 'object', properties }] } },
      },
    };
  });
}

/** Converts zod schemas to JSON Schema, and collects the named ones for the document's `components`. */
class SchemaConverter {
  readonly named: Record<string, JsonSchema> = {};

  convert(schema: z.ZodType): JsonSchema {
    // Zod writes the root schema in place even if it has a name. Wrapping it in an array makes it a reference.
    const text = JSON.stringify(z.toJSONSchema(z.array(schema), { io: 'input', override: adaptForGenerators }));
    const { items, $defs } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/')) as JsonSchema;
    Object.assign(this.named, $defs);
    return items as JsonSchema;
  }

  content(content: Content): object {
    return mapValues(content, (schema) => ({ schema: this.convert(schema) }));
  }

  fields(fields: Fields | undefined): Record<string, object> | undefined {
    if (!fields) return undefined;
    return mapValues(fields, (field) => {
      const { description, ...schema } = this.convert(field);
      return { description, required: !field.safeParse(undefined).success, schema };
    });
  }
}

/** Makes explicit what client generators would otherwise get wrong. */
function adaptForGenerators({ jsonSchema: schema }: { jsonSchema: JsonSchema }): void {
  if (schema.type === 'integer' && schema.maximum! >= 2 ** 31) schema.format = 'int64';
  if (schema.type === 'object') schema.additionalProperties ??= true;
  // Regular expressions in some languages lack Unicode classes, so the control characters are written as ranges.
  schema.pattern &&= schema.pattern.replace('\\P{Cc}', '[^\\p{Cc}]').replaceAll('\\p{Cc}', '\\x00-\\x1f\\x7f-\\x9f');
}

function mapValues<From, To>(object: Record<string, From>, map: (value: From, key: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}
