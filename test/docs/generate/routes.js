import { describeLog } from '../../../dist/src/log/http/openapi.js';
import { hostedOperations } from '../../../dist/src/records/http/operations.js';
import { CAUSES } from '../../../dist/src/service/openapi/problems.js';
import { describeWitness } from '../../../dist/witness/openapi.js';
import { code, page, table } from './markdown.js';

const INTRODUCTION = `
This page lists the HTTP routes and error codes of the log and the witness. Each server describes its parameters,
bodies and answers in OpenAPI 3.1 at \`/openapi.json\`, from which you can generate a client:

\`\`\`sh
curl -o anchorlog.json "$ANCHORLOG_URL/openapi.json"
npx openapi-typescript anchorlog.json -o anchorlog.d.ts
\`\`\`

Unlike [the library](library.md), such a client checks no signature. Generate it again for each release, because the
schemas allow no further fields. It cannot read tiles from index 1,000 on, because it encodes the slashes in their
paths.

Send a token as \`Authorization: Bearer TOKEN\`. One of the scopes listed is enough, and no scope implies another. A
"reader" needs no token unless the server has a [\`read_token_sha256\`](config.md). Proofs and statuses are as of the
published checkpoint, and only a tile may be cached.`;

const LOG = `
## The log

A receipt comes with status 200 once the quorum has cosigned the write, or with 202 and no proof if the write is only
on disk so far. Sending anchors or entries again is safe. This anchors a chain's first record:

\`\`\`sh
curl -H "Authorization: Bearer $ANCHORLOG_TOKEN" "$ANCHORLOG_URL/v1/anchors" \\
  -d '{"chain": "orders", "profile": "my-format", "length": 1, "after": null,
       "head": "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}'
\`\`\``;

const WITNESS = `
## The witness

\`{origin}\` is the SHA-256 of the log's origin, in hex. Of the routes for logs, a witness in checkpoint mode serves
only \`/add-checkpoint\` and \`/{origin}/checkpoint\`. The optional \`sign-subtree\` of the C2SP protocols is not
offered.`;

const ERRORS = `
## Error codes

An error is an RFC 9457 problem document with a stable \`code\`, except where a C2SP protocol defines the body. After
a 429 or a 503, wait as long as \`Retry-After\` says.`;

/** Says who may call a route, from its OpenAPI security requirements. */
function describeScope(security) {
  if (security.length === 0) return 'anyone';
  if (security.some(({ readToken }) => readToken)) return 'reader';
  const callers = security.map(({ operatorToken, tenantToken }) => {
    if (operatorToken) return 'operator';
    return tenantToken.length > 0 ? code(tenantToken[0]) : 'any tenant';
  });
  return callers.join(', ');
}

/** Lists the routes in the order of the document's tags. */
function routeTable({ tags, paths }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ route: `${method.toUpperCase()} ${path}`, ...operation })),
  );
  const rows = tags
    .flatMap(({ name }) => operations.filter((operation) => operation.tags.includes(name)))
    .map(({ route, security, summary }) => [code(route), describeScope(security), summary]);
  return table(['Route', 'Scope', 'Purpose'], rows);
}

function errorTable() {
  const rows = Object.entries(CAUSES).map(([refusal, cause]) => {
    const [status, name] = refusal.split(' ');
    return [status, code(name), cause];
  });
  return table(['Status', 'Code', 'Cause'], rows);
}

export function routesPage() {
  // Only a private server's document shows which routes the read token guards.
  const config = { read_token_sha256: '0'.repeat(64) };
  return page(
    'Routes',
    "the servers' OpenAPI documents",
    INTRODUCTION,
    LOG,
    routeTable(describeLog(config, hostedOperations)),
    WITNESS,
    routeTable(describeWitness({ ...config, mode: 'mirror' })),
    ERRORS,
    errorTable(),
  );
}
