import { z } from 'zod';
import { version } from '../../terminal/program.js';
import type { Answer, Content, Fields, Operation } from './operation.js';
import { CAUSES, problem, PROBLEM_HEADERS, type Refusal } from './problems.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const CONVENTIONS = `This describes the server as it is configured. Errors are problem documents with a stable \`code\`.
Hex is lowercase, and base64 is standard and padded. Each GET route answers HEAD too, and is open to any origin.
No answer is proof by itself: check its signatures against a policy that did not come from this server.`;

export interface Server {
  title: string;
  summary: string;
  /** What each kind of bearer token is, by the name that operations know it by. */
  tokens: Record<string, string>;
  operations: Operation[];
}

export function openApiDocument({ title, summary, tokens, operations }: Server): object {
  const schemas = new Schemas();
  const paths: Record<string, Record<string, object>> = {};
  for (const operation of operations) {
    const [method, path] = operation.route.split(' ') as [string, string];
    (paths[path] ??= {})[method.toLowerCase()] = operationObject(operation, schemas);
  }
  return {
    openapi: '3.1.0',
    info: { title, summary, description: CONVENTIONS, version },
    servers: [{ url: '/' }],
    tags: Array.from(new Set(operations.map(({ tag }) => tag)), (name) => ({ name })),
    paths,
    components: {
      schemas: schemas.named,
      securitySchemes: mapValues(tokens, (description) => ({ type: 'http', scheme: 'bearer', description })),
    },
  };
}

function operationObject(operation: Operation, schemas: Schemas): object {
  const { id, tag, summary, description, security = [], path, query, headers, body, answers } = operation;
  const parameters = Object.entries({ path, query, header: headers }).flatMap(([place, fields]) =>
    Object.entries(schemas.fields(fields) ?? {}).map(([name, field]) => ({ name, in: place, ...field })),
  );
  const response = ({ description, content, headers }: Answer): object => ({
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
    responses: { ...mapValues(answers, response), ...problemResponses(operation, schemas) },
  };
}

function problemResponses({ refusals, refusalHeaders }: Operation, schemas: Schemas): Record<number, object> {
  const byStatus: Record<string, Refusal[]> = {};
  for (const refusal of new Set<Refusal>([...refusals, '500 internal']))
    (byStatus[refusal.slice(0, 3)] ??= []).push(refusal);

  const codeOf = (refusal: Refusal): string => refusal.slice(4);
  return mapValues(byStatus, (alike, key) => {
    const status = Number(key);
    const properties = {
      status: { type: 'integer', const: status },
      code: { type: 'string', enum: alike.map(codeOf) },
    };
    return {
      description: alike.map((refusal) => `- \`${codeOf(refusal)}\`: ${CAUSES[refusal]}`).join('\n'),
      headers: schemas.fields(refusalHeaders?.[status] ?? PROBLEM_HEADERS[status]),
      content: {
        'application/problem+json': { schema: { allOf: [schemas.of(problem), { type: 'object', properties }] } },
      },
    };
  });
}

/** Turns zod's schemas into JSON Schema, and collects those with a name. */
class Schemas {
  readonly named: Record<string, JsonSchema> = {};

  of(schema: z.ZodType): JsonSchema {
    // In a list, so that a named schema is a reference even at the top.
    const text = JSON.stringify(z.toJSONSchema(z.array(schema), { io: 'input', override: suitGenerators }));
    const { items, $defs } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/')) as JsonSchema;
    Object.assign(this.named, $defs);
    return items as JsonSchema;
  }

  content(content: Content): object {
    return mapValues(content, (schema) => ({ schema: this.of(schema) }));
  }

  fields(fields: Fields | undefined): Record<string, object> | undefined {
    if (!fields) return undefined;
    return mapValues(fields, (field) => {
      const { description, ...schema } = this.of(field);
      return { description, required: !field.safeParse(undefined).success, schema };
    });
  }
}

/** Spells out what generators of clients would otherwise get wrong. */
function suitGenerators({ jsonSchema: schema }: { jsonSchema: JsonSchema }): void {
  if (schema.type === 'integer' && schema.maximum! >= 2 ** 31) schema.format = 'int64';
  if (schema.type === 'object') schema.additionalProperties ??= true;
  // Not every language's patterns know Unicode's classes.
  schema.pattern &&= schema.pattern.replace('\\P{Cc}', '[^\\p{Cc}]').replaceAll('\\p{Cc}', '\\x00-\\x1f\\x7f-\\x9f');
}

function mapValues<From, To>(object: Record<string, From>, map: (value: From, key: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}
