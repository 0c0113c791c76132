import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import t from 'tap';
import { CAUSES } from '../../../dist/src/service/openapi/problems.js';
import { ROOT, serve } from '../../support/commands.js';
import { page } from '../../support/docs.js';
import { call, makeLog, startWitness } from '../../support/servers.js';
import { codesOf, Contract, operationsOf } from './contract.js';

const LISTER = join(import.meta.dirname, 'lister.js');
const sorted = (items) => [...new Set(items)].sort();

async function listed({ folder, stop }) {
  await stop?.();
  const server = await serve(t, LISTER, folder);
  return {
    contract: await Contract.of(server),
    routes: (await call(`${server.url}/routes`, { method: 'POST' })).text.split('\n'),
  };
}

const config = { read_token_sha256: hash('sha256', 'reader') };
const servers = {
  log: await listed(await makeLog(t)),
  mirror: await listed(await startWitness(t)),
  'private witness in checkpoint mode': await listed(await startWitness(t, { mode: 'checkpoint', config })),
};
const operations = Object.values(servers).flatMap(({ contract }) => contract.operations);

/** As Express spells them. One route of its serves all tiles. */
const describedRoutes = (document) =>
  sorted(
    operationsOf(document).map(
      ({ method, path }) => `${method} ${path.replace(/\/tile\/.*/, '/tile/*path').replace(/\{(\w+)\}/g, ':$1')}`,
    ),
  );

for (const [name, { contract, routes }] of Object.entries(servers)) {
  const { document } = contract;

  t.test(`the ${name} has a valid OpenAPI 3.1 document`, async (t) => {
    const validator = new Validator();
    t.strictSame(await validator.validate(structuredClone(document)), { valid: true });
    t.equal(validator.version, '3.1');
    t.equal(new URL(document.servers[0].url, 'https://a.example/prefix/openapi.json').pathname, '/prefix/');
    t.equal(document.info.version, JSON.parse(page('package.json')).version);
    t.notMatch(JSON.stringify(document), /\\[pP]\{|\(\?[=!<]/, 'its patterns suit any language');

    // What the specification asks for, and its schema cannot check.
    const ids = contract.operations.map(({ operationId }) => operationId);
    t.strictSame(ids.toSorted(), sorted(ids), 'no ID is used twice');
    for (const { operationId, path, parameters, security, requestBody, responses } of contract.operations) {
      const inPath = parameters.filter((one) => one.in === 'path').map((one) => `{${one.name}}`);
      const unknown = security.flatMap(Object.keys).filter((scheme) => !document.components.securitySchemes[scheme]);
      const unexplained = parameters.filter(({ description }) => !description);
      t.strictSame([inPath, unknown, unexplained], [path.match(/\{\w+\}/g) ?? [], [], []], operationId);
      // Ajv throws at a keyword, a format or a reference that it does not know.
      const contents = [requestBody, ...Object.values(responses)].flatMap((one) => Object.values(one?.content ?? {}));
      for (const { schema } of [...parameters, ...contents]) contract.faults(schema, null);
    }
  });

  t.test(`the ${name} describes the routes that it has, and no other`, async (t) => {
    t.strictSame(describedRoutes(document), sorted(routes));
  });
}

t.test('those checks can fail', async (t) => {
  const { contract, routes } = servers.log;
  const broken = structuredClone(contract.document);
  delete broken.paths['/v1/settings'].patch;
  t.strictSame(
    routes.filter((route) => !describedRoutes(broken).includes(route)),
    ['PATCH /v1/settings'],
  );
  delete broken.paths['/healthz'].get.responses[200].description;
  t.match(await new Validator().validate(broken), { valid: false });
});

/** The first group of each match in the servers' source. Their control port is no part of this. */
function inSource(pattern) {
  const files = ['src/service', 'src/log', 'src/records', 'witness'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(ROOT, folder, file)),
  );
  const texts = files
    .filter((file) => file.endsWith('.ts') && !/\/(control|exchange|import|backup)\.ts$/.test(file))
    .map((file) => readFileSync(file, 'utf8'));
  return texts.flatMap((text) => Array.from(text.matchAll(pattern), ([, found]) => found));
}

t.test('the descriptions, the source and the manual have the same problem codes', async (t) => {
  const described = sorted(
    operations.flatMap(({ responses }) =>
      Object.entries(responses).flatMap(([status, response]) => codesOf(response).map((code) => `${status} ${code}`)),
    ),
  );
  const thrown = [
    ...inSource(/new (?:Problem|Denial)\((?:\s*\w+,)?\s*(\d{3},\s*'[a-z-]+)'/g).map((one) => one.replace(/,\s*'/, ' ')),
    ...inSource(/\bconflict\(\s*'([a-z-]+)'/g).map((code) => `409 ${code}`),
  ];
  const manual = Array.from(page('docs/reference/routes.md').matchAll(/^- (\d{3}): (`.*(?:\n {2}.*)*)/gm)).flatMap(
    ([, status, codes]) => codes.split(/,\s+/).map((code) => `${status} ${code.slice(1, -1)}`),
  );
  t.strictSame(sorted(thrown), described);
  t.strictSame(sorted(manual), described);
  t.strictSame(Object.keys(CAUSES).sort(), described);
});

t.test('each query parameter that the source reads is described', async (t) => {
  const described = operations.flatMap(({ parameters }) => parameters.filter((one) => one.in === 'query'));
  const read = sorted(inSource(/\bquery(?:Text|Number|Time)\(request, '(\w+)'/g));
  t.ok(read.includes('as_of'));
  t.strictSame(
    read.filter((name) => !described.some((one) => one.name === name)),
    [],
  );
});
