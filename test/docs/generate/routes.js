import { describeGateway } from '../../../dist/src/gateway/openapi.js';
import { describeLog } from '../../../dist/src/log/http/openapi.js';
import { hostedOperations } from '../../../dist/src/records/http/operations.js';
import { CAUSES } from '../../../dist/src/service/openapi/problems.js';
import { describeWitness } from '../../../dist/witness/openapi.js';
import { code, list, page } from './markdown.js';

const INTRODUCTION = `
Each server explains its routes in OpenAPI 3.1 at \`/openapi.json\`. A client that is generated from that checks no
signature, unlike [the library](library.md). It cannot read tiles from index 1,000 on, because it encodes their slashes.
Regenerate it for each release, because the schemas allow no further fields.

Send a token as \`Authorization: Bearer TOKEN\`. Any one scope in parentheses is enough, and none implies another.
A route without them needs no token unless the server has a [\`read_token_sha256\`](config.md). Proofs and statuses
are as of the published checkpoint, and only a tile may be cached.`;

const SHARED = `
## Both servers

A witness serves the checkpoint, the tiles and the \`/v1/\` routes below under \`/{origin}\`, which is the SHA-256 of
the log's origin, in hex.`;

const LOG = `
## The log

A receipt comes with status 200 once the quorum has cosigned the write, or with 202 and no proof while it is only
on disk. Sending anchors or entries again is safe.
[Anchor a file](../guides/anchor-a-file.md#from-another-language) has examples.`;

const WITNESS = `
## The witness

Of the routes for logs, a witness in checkpoint mode serves only \`/add-checkpoint\` and \`/{origin}/checkpoint\`. The
optional \`sign-subtree\` of the C2SP protocols is not offered.`;

const GATEWAY = `
## The gateway

All but \`/readyz\` and \`/openapi.json\` need [the gateway's token](../guides/record-over-http.md).`;

const ERRORS = `
## Error codes

An error is an RFC 9457 problem document with a stable \`code\`, except where a C2SP protocol defines the body. OpenAPI
gives each route's causes. After a 429 or a 503, wait as long as \`Retry-After\` says. Trying again does not help after
\`halted\`. After \`store-away\` a write may or may not be stored, so send it again.`;

/** Says who may call a route, from its OpenAPI security requirements. */
function describeScope(security) {
  if (security.length === 0) return 'anyone';
  if (security.some(({ readToken, gateway }) => readToken ?? gateway)) return '';
  const callers = security.map(({ operatorToken, tenantToken }) => {
    if (operatorToken) return 'operator';
    return tenantToken.length > 0 ? code(tenantToken[0]) : 'any tenant';
  });
  return callers.join(', ');
}

/** Lists the routes in the order of the document's tags. */
function routeRows({ tags, paths }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ route: `${method.toUpperCase()} ${path}`, ...operation })),
  );
  return tags.flatMap(({ name }) =>
    operations
      .filter((operation) => operation.tags.includes(name))
      .map(({ route, security }) => [name, code(route), describeScope(security)]),
  );
}

/** Gives one item for each tag, with its routes. */
function routeList(rows) {
  const routesOf = (tag) =>
    rows.filter(([other]) => other === tag).map(([, route, scope]) => `${route}${scope && ` (${scope})`}`);
  return list([...new Set(rows.map(([tag]) => tag))].map((tag) => `${tag}: ${routesOf(tag).join(', ')}`));
}

/** Whether the rows list this route, with or without a witness's prefix. */
function hasRoute(rows, row) {
  const withoutPrefix = (cells) => cells.join().replace('/{origin}', '');
  return rows.some((other) => withoutPrefix(other) === withoutPrefix(row));
}

function errorList() {
  const refusals = Object.keys(CAUSES).map((refusal) => refusal.split(' '));
  const rows = [...new Set(refusals.map(([status]) => status))].map((status) => {
    const codes = refusals.filter(([other]) => other === status).map(([, name]) => code(name));
    return [status, codes.join(', ')];
  });
  return list(rows.map(([status, codes]) => `${status}: ${codes}`));
}

export function routesPage() {
  // Only a private server's document shows which routes the read token guards.
  const config = { read_token_sha256: '0'.repeat(64) };
  const log = routeRows(describeLog(config, hostedOperations));
  const witness = routeRows(describeWitness({ ...config, mode: 'mirror' }));
  return page(
    'Routes',
    "the servers' OpenAPI documents",
    INTRODUCTION,
    SHARED,
    routeList(log.filter((row) => hasRoute(witness, row))),
    LOG,
    routeList(log.filter((row) => !hasRoute(witness, row))),
    WITNESS,
    routeList(witness.filter((row) => !hasRoute(log, row))),
    GATEWAY,
    routeList(routeRows(describeGateway())),
    ERRORS,
    errorList(),
  );
}
