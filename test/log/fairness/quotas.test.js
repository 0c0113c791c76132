import { randomBytes } from 'node:crypto';
import { statfsSync } from 'node:fs';
import { Registry } from 'prom-client';
import t from 'tap';
import { scratch, until } from '../../support/commands.js';
import { event, member } from '../../support/hosted.js';
import { anchor, api, isProblem, openLog, range } from '../../support/log-harness.js';
import { call, makeLog, makeToken, startStack } from '../../support/servers.js';
import { entryJob } from '../../../dist/src/log/sequence/entry-job.js';
import { DiskReserve } from '../../../dist/src/service/disk-reserve.js';

const MIB = 1024 * 1024;
const large = (count) => range(count, () => randomBytes(65_535).fill(1, 0, 1));

t.test('by default a tenant has a quota of large items, which spares small ones and other tenants', async (t) => {
  const { log } = await openLog(t, await makeLog(t));
  // Repeats count, so this stores little.
  const [entry] = large(1);
  const submit = (tenant) => log.submit({ ...entryJob([entry], tenant), bytes: 16 * MIB });
  for (let count = 0; count < 16; count++) await submit('acme');
  await t.rejects(submit('acme'), { status: 429, code: 'over-quota', message: /268435456 bytes.*quota_bytes.* 60 s/ });
  t.same(await log.submit(entryJob([entry.subarray(0, 512)], 'acme')), [1]);
  t.same(await submit('other'), [0]);
});

t.test('reads that add events have a quota, which holds up no write and no redaction', async (t) => {
  const config = { quota_reads: 3, tenants: { free: { quota_reads: null } } };
  const server = await openLog(t, await makeLog(t, { config }));
  const [writer, free] = [await member(server), await member(server, { tenant: 'free' })];
  for (const one of [writer, free])
    await one.appendNhe('c', { request_id: 'r', capture_mode: 'reasoning', content: 'x' });
  const reads = (one) => [() => one.ask('/v1/records'), () => one.proof('c', 1), () => one.content('c', 1)];
  for (const read of [...reads(writer), ...reads(free), ...reads(free)]) t.equal((await read()).status, 200);
  const size = await server.size();
  for (const read of [...reads(writer), () => writer.read('c')]) isProblem(t, await read(), 429, 'over-quota');
  t.equal(await server.size(), size);
  t.ok(Number((await writer.read('c')).headers.get('Retry-After')) > 1);
  t.equal((await writer.append('d', event())).status, 200);
  t.equal((await writer.redact('c', 1)).status, 200);
});

t.test('as the disk fills, heavy writers stop first, then all new data, then read events', async (t) => {
  const [lines, metrics] = [[], new Registry()];
  const logger = { error: (_, line) => lines.push(line), info: (_, line) => lines.push(line) };
  let free;
  const disk = new DiskReserve(MIB, async () => free, { logger, metrics });
  const leave = (bytes) => ((free = bytes), disk.check());
  const server = await openLog(t, await makeLog(t), { disk });
  const [light, spare] = [await member(server, { tenant: 'light' }), await member(server, { tenant: 'light' })];
  const append = () => light.appendNhe('c', { request_id: 'r', capture_mode: 'reasoning', content: 'x' });
  await leave(4 * MIB);
  for (const count of [8, 1]) t.equal((await server.entries(large(count))).status, 200);

  await leave(3 * MIB);
  isProblem(t, await server.add('x'), 429, 'over-quota');
  t.equal((await append()).status, 200);

  await leave(MIB - 1);
  await leave(MIB - 2);
  const refused = await append();
  isProblem(t, refused, 503, 'low-disk');
  t.match([refused.json.detail, refused.headers.get('Retry-After')], [/1048576 bytes \(disk_reserve_bytes\)/, '10']);
  t.match(await metrics.metrics(), /^anchorlog_disk_room_bytes -2$/m);
  t.equal((await light.read('c')).status, 200);

  await leave(MIB / 4);
  isProblem(t, await light.read('c'), 503, 'low-disk');
  t.equal((await light.redact('c', 1)).status, 200);
  const revoking = { token: server.operatorToken, method: 'DELETE' };
  t.equal((await call(`${server.url}/v1/tokens/${spare.id}`, revoking)).status, 204);
  t.equal(await server.size(), server.log.tree.size, 'their events are published');

  await leave(4 * MIB);
  t.same([(await append()).status, (await server.add('x')).status], [200, 200]);
  t.same(lines, ['the disk is down to its reserve, so new data is refused', 'the disk has room again']);
});

t.test('both servers watch their real disks, and stay up inside the reserve', async (t) => {
  const { blocks, bsize } = statfsSync(scratch());
  const full = { config: { disk_reserve_bytes: blocks * bsize + 1 }, database: null };
  const { log, token } = await startStack(t, { ...full, witnesses: [] });
  isProblem(t, await api(log, token).add('x'), 503, 'low-disk');
  t.equal((await call(`${log.url}/checkpoint`)).status, 200);

  const stack = await startStack(t, { witnesses: [full] });
  await api(stack.log, await makeToken(stack.log, 'b')).anchors(anchor('a', 1), '?wait=stored');
  const mirror = api(stack.witness);
  await until(() => mirror.metric('anchorlog_refusals_total{reason="low-disk"}'), 'a refusal');
  t.equal(await mirror.metric('anchorlog_halted'), 0);
});
