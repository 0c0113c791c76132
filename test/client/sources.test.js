import t from 'tap';
import { forEachChain } from '../../dist/proofs/verdict/folder/folder-check.js';
import { httpSources } from '../../dist/src/client/sources.js';
import { mockServer } from '../support/servers.js';

const tag = new Uint8Array(32);

/** How many requests reach a party, by route, when it is asked as in an audit of 200 chains. */
async function requestsTo(t, answer, timeoutMs) {
  const counts = { roster: 0, status: 0, history: 0 };
  const log = await mockServer(t, (request, response) => {
    const route = request.url.split('/')[2];
    counts[route]++;
    answer(route, response);
  });
  const source = httpSources(undefined, { log, timeoutMs, retries: 0 })('log');
  await source.roster(tag, {}).catch(() => {});
  await forEachChain(Array(200).fill(tag), async () => {
    await source.status(tag, {}).catch(() => {});
    await source.history(tag, 0).catch(() => {});
  });
  return counts;
}

t.test('a party that never answered is asked once', async (t) => {
  t.same(await requestsTo(t, (_, response) => response.destroy()), { roster: 1, status: 0, history: 0 });
  t.has(await requestsTo(t, () => {}, 50), { status: 0, history: 0 });
});

t.test('one that fails on a route is soon left alone there, and only there', async (t) => {
  for (const fail of [(response) => response.destroy(), (response) => response.writeHead(504).end()]) {
    for (const [failing, sound] of [
      ['status', 'history'],
      ['history', 'status'],
    ]) {
      const counts = await requestsTo(t, (route, response) =>
        route === failing ? fail(response) : response.end('{}'),
      );
      t.ok(counts[failing] < 32, `${counts[failing]} requests`);
      t.equal(counts[sound], 200);
    }
  }
});

t.test('a refusal or a passing failure is not held against it', async (t) => {
  t.same(await requestsTo(t, (_, response) => response.writeHead(404).end()), { roster: 1, status: 200, history: 200 });
  let count = 0;
  const flaky = await requestsTo(t, (_, response) => response.writeHead(++count % 5 ? 200 : 503).end('{}'));
  t.same(flaky, { roster: 1, status: 200, history: 200 });
});
