import t from 'tap';
import { fileOf, refuses } from '../../support/cli.js';
import { anchorlog, output } from '../../support/commands.js';
import { call, startStack } from '../../support/servers.js';

const { log, token: tenantToken } = await startStack(t, { witnesses: [] });
const tokenCommand = (file, ...args) => anchorlog(['token', ...args, '--log', log.url, '--token-file', file]);
const operator = fileOf(`\ufeff${log.operatorToken}\r\n`);
const create = (file, tenant, ...args) => tokenCommand(file, 'create', '--tenant', tenant, '--scopes', ...args);

t.test('a token is made, listed without its secret, and revoked', async (t) => {
  const token = await output(create(operator, 'shop', 'anchor,publish', '--expires', '2999-01-02'));
  const { json: info } = await call(`${log.url}/v1/token`, { token });
  t.hasStrict(info, { tenant: 'shop', scopes: ['anchor', 'publish'] });
  const list = await output(tokenCommand(operator, 'list'));
  t.match(list, new RegExp(`^${info.id} +shop +anchor,publish +2999-01-02T\\S+ +no$`, 'm'));
  t.notMatch(list, token);

  const mistaken = await tokenCommand(operator, 'revoke', token);
  refuses(t, mistaken, /16 hex digits/);
  t.notMatch(mistaken.stderr, token);
  await output(tokenCommand(operator, 'revoke', info.id));
  t.equal((await call(`${log.url}/v1/token`, { token })).status, 401);
});

t.test('an admin token manages its own tenant alone', async (t) => {
  const made = JSON.parse(await output(create(operator, 'own', 'admin', '--json')));
  const admin = fileOf(made.token);
  t.same(
    JSON.parse(await output(tokenCommand(admin, 'list', '--json'))).map(({ id }) => id),
    [made.id],
  );
  refuses(t, await create(admin, 'acme', 'anchor'), /403/);
});

t.test('a wrong call exits 2 and names the cause', async (t) => {
  refuses(t, await create(operator, 'shop', 'everything'), /scopes/);
  refuses(t, await create(operator, 'Not A Tenant', 'anchor'), /tenant/);
  refuses(t, await tokenCommand(operator, 'revoke', '0'.repeat(16)), /404/);
  refuses(t, await tokenCommand(fileOf(tenantToken), 'list'), /403/);
  refuses(t, await tokenCommand(fileOf('two words'), 'list'), /one token/);
  refuses(t, await tokenCommand(fileOf(Buffer.from(tenantToken, 'utf16le')), 'list'), /UTF-16/);
  refuses(t, await anchorlog(['token', 'list', '--log', log.url]), /token is needed/);
});
