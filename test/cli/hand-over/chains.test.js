import t from 'tap';
import { listChains } from '../../../dist/src/client/chain-names.js';
import { refuses } from '../../support/cli.js';
import { anchorlog, output } from '../../support/commands.js';
import { anchor, api, range, tagOf } from '../../support/log-harness.js';
import { makeToken, mockServer, startStack } from '../../support/servers.js';

const listed = (name) => ({ tag: tagOf(name), name, profile: 'lines', length: 3 });

t.test('chains prints exactly the names, one on a line', async (t) => {
  const { log, token, env } = await startStack(t, { witnesses: [] });
  const chains = (args = [], more) => anchorlog(['chains', ...args], { env: { ...env, ...more } });
  t.strictSame(await chains(), { code: 0, stdout: '', stderr: '' });

  const names = [' spaced ', '# é/x', 'right\u200fto left', ...range(1000, (index) => `c${index}`)];
  await api(log, token).anchors(names.map((name) => anchor(name, 3)));
  t.strictSame(await chains(), { code: 0, stdout: `${names.join('\n')}\n`, stderr: '' });
  const json = JSON.parse(await output(chains(['--json'])));
  t.equal(JSON.stringify(json), JSON.stringify({ tenant: 'acme', chains: names.map(listed) }));

  refuses(t, await chains([], { ANCHORLOG_TOKEN: '' }), /a token is needed/);
  refuses(t, await chains(['--tenant', 'other']), /of the tenant "acme"/);
  refuses(t, await chains([], { ANCHORLOG_TOKEN: await makeToken(log, 'acme', ['publish']) }), /lacks the scope/);
});

t.test('listChains takes no name that does not hash to its tag, and no bad page', async (t) => {
  let page;
  const url = await mockServer(t, (request, response) =>
    response.end(JSON.stringify(request.url === '/v1/token' ? { tenant: 'acme' } : page)),
  );
  const read = async (answer) => {
    page = answer;
    const names = [];
    for await (const { name } of listChains({ url, token: 'token' })) names.push(name);
    return names;
  };
  const chains = ['a', 'b', 'a\nb', 7, null].map((name) => ({ ...listed('a'), name }));
  t.strictSame(await read({ chains, next: null }), ['a', null, null, null, null]);

  for (const [what, bad] of Object.entries({
    'no list': [],
    "another tenant's tag": { chains: [{ ...listed('a'), tag: tagOf('a', 'other') }], next: null },
    'no length': { chains: [{ ...listed('a'), length: '3' }], next: null },
    'an empty page before the end': { chains: [], next: 0 },
    'the same page again': { chains: [listed('a')], next: 1 },
  })) {
    await t.rejects(read(bad), { code: 'bad-answer' }, what);
  }
});
