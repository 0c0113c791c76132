// Several proxies on one chain and file, as when a client starts one entry of its config twice.
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { until } from '../support/commands.js';
import { callLine, gatewayOf, rawProxy } from '../support/mcp.js';
import { startStack } from '../support/servers.js';

const stack = await startStack(t);
const ANSWERS = `listen(({ id, method, params }) => {
  if (method === 'answer') say({ id: params.id, result: {} });
  else if (params.name === 'asks' && !params.requestState)
    say({ id, result: { resultType: 'input_required', requestState: 's' } });
  else if (params.name !== 'hang') say({ id, result: {} });
});`;

async function result(proxy, id, tool) {
  proxy.send(callLine(id, tool));
  return (await proxy.answer(id)).result;
}

async function hang(proxy, id) {
  proxy.send(callLine(id, 'hang'));
  await until(() => proxy.seen().includes(callLine(id, 'hang')));
}

t.test('two proxies that start together both work, and one outlives the other', async (t) => {
  const first = rawProxy(t, stack, ANSWERS);
  const second = rawProxy(t, stack, ANSWERS, { on: first });
  t.strictSame(await Promise.all([result(first, 1), result(second, 1)]), [{}, {}]);
  t.equal(new Set(first.records().map(({ task_id }) => task_id)).size, 2);
  await Promise.all([hang(first, 2), hang(second, 2)]);
  first.child.kill('SIGKILL');
  await until(() => first.actions('hang').includes('requested failed:interrupted'));
  t.equal(await second.end('{"method":"answer","params":{"id":2}}\n'), 0);
  t.strictSame(first.actions('hang').sort(), ['requested completed', 'requested failed:interrupted']);
  t.equal(second.stderr, '');
  t.equal(await first.verdict(), 0);
});

t.test('proxies go on after their gateway is killed', fullOnly, async (t) => {
  const first = rawProxy(t, stack, ANSWERS);
  const second = rawProxy(t, stack, ANSWERS, { on: first });
  await Promise.all([hang(first, 1), result(second, 1, 'asks')]);
  process.kill(gatewayOf(first.file), 'SIGKILL');
  await until(() => !gatewayOf(first.file));

  first.send('{"method":"answer","params":{"id":1}}\n');
  await first.answer(1);
  t.strictSame(first.actions('hang'), ['requested failed:interrupted'], 'the file says so before the client is told');
  t.match(first.stderr, 'recorded as interrupted');
  second.send('{"id":2,"method":"tools/call","params":{"name":"asks","requestState":"s"}}\n');
  t.strictSame((await second.answer(2)).result, {});
  t.strictSame(first.actions('asks'), ['requested failed:interrupted', 'requested continued completed']);

  process.kill(gatewayOf(first.file), 'SIGKILL');
  await until(() => !gatewayOf(first.file));
  t.strictSame(await Promise.all([result(first, 3), result(second, 3)]), [{}, {}], 'both start one at once');
  t.strictSame(await Promise.all([first.end(), second.end()]), [0, 0]);
  t.equal(await first.verdict(), 0);
});

t.test('more calls at once than the socket has room for all run', fullOnly, async (t) => {
  const config = { receipt_timeout_seconds: 60 };
  const first = rawProxy(t, stack, ANSWERS, { config });
  const proxies = [first, ...[1, 2].map(() => rawProxy(t, stack, ANSWERS, { config, on: first }))];
  await Promise.all(proxies.map((proxy) => result(proxy, 0)));
  const gateway = gatewayOf(first.file);
  process.kill(gateway, 'SIGSTOP');
  const burst = Array.from({ length: 250 }, (_, at) => callLine(at + 1)).join('');
  const last = '{"id":"last","method":"ping","params":{}}\n';
  await Promise.all(proxies.map((proxy) => (proxy.send(burst + last), proxy.answer('last')))).finally(() =>
    process.kill(gateway, 'SIGCONT'),
  );
  await until(() => proxies.every((proxy) => proxy.answers().length === 252));
  t.strictSame(first.actions('pay'), Array(753).fill('requested completed'));
});
