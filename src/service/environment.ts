// Reads a server's config from its `config.json` and its environment. The variables are derived from the config's
// schema, so a new setting gets one with no further work. No message repeats a value, which may be a misplaced secret.

import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import { parseStrictJson } from '../../proofs/json/strict.js';
import { looksLikeSecret, withPathInErrors } from '../files/files.js';
import { readJsonFile } from '../files/json-file.js';
import { requireOwnerOnly } from '../files/key-file.js';
import { parseWith } from '../files/schema.js';
import { readTokenFile } from '../files/token-file.js';
import { CONFIG_FILE } from './folder.js';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface ServerVariables<Schema extends z.ZodType = z.ZodType> {
  /** What each of this server's variables starts with. */
  prefix: string;
  schema: Schema;
  /** The rest of the names of those that are no settings of the config, and are read elsewhere. */
  others: readonly string[];
}

interface Variable {
  name: string;
  /** Where its value goes in the config. */
  path: string[];
  /** A `token-file` names a file, and the setting gets the hash of the token in it. */
  kind: 'text' | 'json' | 'token-file';
}

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Kubernetes sets these for a Service with a name such as `anchorlog-log`. */
const SERVICE_LINK = /^\w+_(SERVICE_(HOST|PORT\w*)=|PORT=(tcp|udp|sctp):|PORT_\d+_(TCP|UDP|SCTP)\w*=)/;

const badVariable = (message: string): AnchorlogError => new AnchorlogError('bad-config', message);

/** Lists a variable for each setting. A setting comes before those nested in it, which therefore win. */
export function variablesOf(prefix: string, schema: z.ZodType): Variable[] {
  function nested(parent: JsonSchema, parentPath: string[]): Variable[] {
    // A setting that may be null is a choice between its own schema and null.
    const settings = Object.entries((parent.anyOf?.[0] ?? parent).properties ?? {}) as [string, JsonSchema][];
    return settings.flatMap(([key, setting]): Variable[] => {
      const path = [...parentPath, key];
      const name = prefix + path.join('_').toUpperCase();
      const own: Variable = { name, path, kind: setting.type === 'string' ? 'text' : 'json' };
      if (!key.endsWith('_token_sha256')) return [own, ...nested(setting, path)];
      return [own, { name: name.replace(/SHA256$/, 'FILE'), path, kind: 'token-file' }];
    });
  }
  return nested(z.toJSONSchema(schema, { io: 'input' }), []);
}

/** Refuses a name that has the server's prefix and is unknown, or is known but for its prefix or its case. */
export function refuseMistypedVariables(
  { prefix, schema, others }: ServerVariables,
  env: Environment = process.env,
): void {
  const known = [...variablesOf(prefix, schema).map(({ name }) => name), ...others.map((name) => prefix + name)];
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined || known.includes(name) || SERVICE_LINK.test(`${name}=${value}`)) continue;
    const upper = name.toUpperCase();
    const meant = [upper, upper.replace(/^ANCHORLOG_/, prefix)].find((other) => known.includes(other));
    if (meant) throw badVariable(`${name} is not a variable of this server; did you mean ${meant}?`);
    if (upper.startsWith(prefix))
      throw badVariable(`${name} is not a variable of this server; see docs/reference/config.md`);
  }
}

async function valueOf({ name, kind }: Variable, env: Environment): Promise<unknown> {
  if (kind === 'text') return name.endsWith('_FILE') ? pathVariable(name, env) : env[name];
  if (kind === 'token-file') return hashOfTokenFile(name, pathVariable(name, env)!);
  try {
    return parseStrictJson(env[name]!, name);
  } catch {
    throw badVariable(`${name} is wrong: expected JSON, such as 30, true, null or {"name": 1}`);
  }
}

async function hashOfTokenFile(name: string, path: string): Promise<string> {
  try {
    const token = await readTokenFile(path);
    await requireOwnerOnly(path);
    return hash('sha256', token, 'hex');
  } catch (error) {
    throw badVariable(`${name}: ${messageOf(error)}`);
  }
}

/** Returns a copy of `parent` with `value` at `path`. */
function withValue(parent: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const fields = (typeof parent === 'object' ? { ...parent } : {}) as Record<string, unknown>;
  return { ...fields, [key]: withValue(fields[key], rest, value) };
}

/** The path in a variable, if that is set. It must be absolute, so that it means the same to every command. */
export function pathVariable(name: string, env: Environment = process.env): string | undefined {
  const path = env[name];
  if (path === undefined || (isAbsolute(path) && !looksLikeSecret(path))) return path;
  throw badVariable(`${name} is wrong: expected the absolute path of a file`);
}

/**
 * Reads a server's config. A variable wins over the file, which may then be absent.
 * @throws an error that names the variable or the file at fault.
 */
export async function readConfig<Schema extends z.ZodType>(
  folder: string,
  { prefix, schema }: ServerVariables<Schema>,
  env: Environment = process.env,
): Promise<z.output<Schema>> {
  const variables = variablesOf(prefix, schema);
  // An empty variable counts as set. Otherwise a secret that failed to arrive could leave a private server public.
  const given = variables.filter(({ name }) => env[name] !== undefined);
  const file = join(folder, CONFIG_FILE);
  if (given.length === 0) return readJsonFile(file, schema);

  let settings: unknown = existsSync(file) ? await readJsonFile(file, z.looseObject({})) : { version: 1 };
  for (const variable of given) {
    const rival = given.find((other) => other !== variable && other.path === variable.path);
    if (rival) throw badVariable(`${variable.name} and ${rival.name} are both set; keep one`);
    settings = withValue(settings, variable.path, await valueOf(variable, env));
  }

  const result = schema.safeParse(settings, { reportInput: true });
  if (result.success) return result.data;
  const { path, message, input } = result.error.issues[0]!;
  const covers = (variable: Variable): boolean => variable.path.every((key, at) => key === path[at]);
  const culprit = given.findLast(covers);
  if (culprit) {
    const field = path.slice(culprit.path.length).join('.');
    throw badVariable(`${field && `"${field}" in `}${culprit.name} is wrong: ${message.slice(0, 300)}`);
  }
  const missing = input === undefined && variables.find((one) => covers(one) && one.path.length === path.length);
  if (missing) throw badVariable(`${missing.name} must be set, since there is no "${path.join('.')}" in ${file}`);
  return withPathInErrors(file, () => parseWith(schema, settings, 'the file'));
}
