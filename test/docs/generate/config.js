import { z } from 'zod';
import { logConfigSchema } from '../../../dist/src/log/config.js';
import { witnessConfigSchema } from '../../../dist/witness/config.js';
import { code, list, page } from './markdown.js';

const MIB = 1024 * 1024;

const INTRODUCTION = `
A server reads \`config.json\` in its folder at each start, and takes relative paths from there. The JSON may have
comments, but no unknown keys. A dot means nesting, and a nested setting is required only if its parent is there.
Defaults are in parentheses. Write sizes in bytes.`;

const ENVIRONMENT = `
## The environment

Every setting is also a variable: \`ANCHORLOG_LOG_\` or \`ANCHORLOG_WITNESS_\`, and then its name in capitals with \`_\` for
each dot, as in \`ANCHORLOG_LOG_LIMITS_CONNECTIONS\`. Give text as it is, and anything else in JSON, including \`tenants\`
and \`witnesses\`. A flag wins over a variable, and that over \`config.json\`, which may be absent. An empty variable
counts as set, and an unknown one with the server's prefix is refused. Every command on the folder needs the same
variables, and backups do not hold them.

Every \`_FILE\` variable is an absolute path. A secret's file may be a link, and its group may read it. These have the
same prefix, and no setting:

- \`KEY_FILE\`: The server's key. During a rotation, the next key is beside it.
- \`POLICY_FILE\`: The log's policy.
- \`OPERATOR_TOKEN_FILE\`, \`READ_TOKEN_FILE\`: A token, in place of its \`_sha256\` setting.
- \`STORE\`: As \`--store\`. The folder remembers the URL, so give the password with \`?password_file=PATH\`, which is read
  at each start.`;

// Its schema, in src/gateway/config.ts, is not exported, so this part is written by hand.
const TOOLS = `
## Tools

The \`--config\` of \`gateway\`, \`hook\` and \`mcp\` needs only \`"version": 1\`, and wins over what a caller asks for.
[Record MCP calls](../guides/record-mcp-calls.md) has an example.

- \`tools.NAME\` has a tool's \`consequence\` class (by default \`unclassified\`), its \`verb\` (by default its name),
  and the \`resource_argument\` that names what it acts on. That argument is recorded in the open, cut to 1,000
  characters.
- \`tools.NAME.on_failure\` says what happens to a call that gets no receipt. Its \`mode\` is \`fail-closed\` (the
  default), \`queue\` with \`lease_seconds\`, or \`degraded\` with \`owner\` and \`deadline_seconds\`.
- \`tools.NAME.requires_approval\` refuses a call that names no approval, which \`hook\` and \`mcp\` never do.
- \`receipt_timeout_seconds\` is how long a call waits before \`on_failure\` applies. The default is 5.
- \`actor\` is \`{type, id}\`. By default it is an \`agent\` with the name of the MCP client or of the chain.
- \`release\` has \`software\`, \`adapter\`, \`model\` and \`policy_bundle\`. By default the first two are the name
  and version of an MCP client and server.`;

function describeDefault(key, value, isRequired) {
  if (isRequired) return ' (required)';
  if (value === undefined || value === '' || typeof value === 'object') return '';
  return ` (${key.endsWith('_bytes') ? `${value / MIB} MiB` : code(value)})`;
}

/** Gives a row for each setting in a JSON Schema, and for those nested in it. */
function nestedRows(schema, prefix) {
  // A setting that may be null is a choice between its own schema and null.
  const { properties = {}, required = [], additionalProperties } = schema.anyOf?.[0] ?? schema;
  if (additionalProperties) return nestedRows(additionalProperties, `${prefix}NAME.`);
  return Object.entries(properties).flatMap(([name, setting]) => {
    const key = prefix + name;
    if (!setting.description) throw new Error(`the setting ${key} needs a .describe()`);
    const choices = setting.enum ? ` Choose from ${setting.enum.map(code).join(', ')}.` : '';
    const row = [
      code(key),
      describeDefault(key, setting.default, required.includes(name)),
      setting.description + choices,
    ];
    return [row, ...nestedRows(setting, `${key}.`)];
  });
}

/** @throws if a setting has no description. */
export const settingRows = (schema) => nestedRows(z.toJSONSchema(schema, { io: 'input' }), '');

/** Leaves out the parts of a tenant's own setting, if they are those of the general one. */
function withoutRepeats(rows) {
  const all = new Set(rows.map((row) => row.join()));
  return rows.filter((row) => !row[0].includes('tenants.NAME.') || !all.has(row.join().replace('tenants.NAME.', '')));
}

export function configPage() {
  const log = withoutRepeats(settingRows(logConfigSchema));
  const witness = settingRows(witnessConfigSchema);
  const isIn = (rows, row) => rows.some((other) => other.join() === row.join());
  const shared = log.filter((row) => isIn(witness, row));
  const item = ([key, byDefault, meaning]) => `${key}${byDefault}: ${meaning}`;
  const section = (heading, rows) => [`## ${heading}`, list(rows.map(item))];
  const withoutShared = (rows) => rows.filter((row) => !isIn(shared, row));
  return page(
    'Config',
    "the config files' schemas",
    INTRODUCTION,
    section('Both servers', shared),
    section('The log', withoutShared(log)),
    section('The witness', withoutShared(witness)),
    ENVIRONMENT,
    TOOLS,
  );
}
