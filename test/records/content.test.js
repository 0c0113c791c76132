import { createDecipheriv, hash, hkdfSync, randomBytes } from 'node:crypto';
import t from 'tap';
import { TenantLayout, prefixRange } from '../../dist/src/records/storage/layout.js';
import { Vault } from '../../dist/src/records/storage/sealing.js';
import { aatChain, linkAat, linkNhe } from '../support/chains.js';
import { entry, event, isOnDisk, member, openHost } from '../support/hosted.js';
import { isProblem, range } from '../support/log-harness.js';

const secret = () => randomBytes(60).toString('base64');
const prefix = new TenantLayout('acme').secret().subarray(0, -1);
const sealedContent = ({ store }) =>
  store.scan({ ...prefixRange(Buffer.concat([prefix, Buffer.from('v')])), limit: Infinity });

t.test('sealing is AES-256-GCM as the manual has it, and repeats no nonce under a key', async (t) => {
  const [key, associated] = [randomBytes(32), randomBytes(32)];
  const vaults = [new Vault(key), new Vault(key)];
  const sealed = range(1000, (round) => vaults[round % 2].seal(Buffer.from('same'), associated));
  t.equal(new Set(sealed.map((bytes) => bytes.toString('hex', 0, 23))).size, 1000);

  const last = sealed.at(-1);
  const derived = Buffer.from(hkdfSync('sha256', key, last.subarray(1, 17), 'anchorlog/seal/v1', 32));
  const decipher = createDecipheriv('aes-256-gcm', derived, Buffer.concat([Buffer.alloc(6), last.subarray(17, 23)]));
  decipher.setAAD(associated).setAuthTag(last.subarray(-16));
  t.equal(Buffer.concat([decipher.update(last.subarray(23, -16)), decipher.final()]).toString(), 'same');
  t.equal(vaults[0].open(last, randomBytes(32)), undefined);
  t.equal(new Vault(randomBytes(32)).open(last, associated), undefined);
});

t.test('nothing of a record is readable in the store, and content cannot be moved', async (t) => {
  const host = await openHost(t);
  const [content, task, chain] = [secret(), secret(), secret()];
  await host.writer.appendNhe(chain, [entry({ content, request_id: task }), entry({ content: secret() })]);
  for (const text of [content, task, chain]) t.notOk(isOnDisk(host.made, text));

  const [one, other] = await sealedContent(host);
  await host.store.commit([{ key: other.key, value: one.value }]);
  isProblem(t, await host.writer.content(chain, 2), 500, 'damaged-record');
  t.equal((await host.writer.content(chain, 1)).text, content, 'and the log goes on');
});

for (const age of ['in memory', 'in a table', 'under an open read']) {
  t.test(`redacted content leaves the store's files, from ${age}`, async (t) => {
    const host = await openHost(t);
    const { writer } = host;
    const { records } = (
      await writer.appendNhe(
        's',
        range(3, () => entry({ content: secret() })),
      )
    ).json;
    const sealed = await sealedContent(host);
    if (age === 'in a table') await host.store.purge(sealed.map(({ key }) => key));
    t.ok(isOnDisk(host.made, sealed[1].value), 'the check can see it');

    const backup = host.store.entries()[Symbol.asyncIterator]();
    if (age === 'under an open read') await backup.next();
    const redacting = writer.redact('s', 2, { reason: 'request 311' });
    if (age === 'under an open read') while ((await writer.content('s', 2)).status !== 410);
    await backup.return();
    t.match(await redacting, { status: 200, json: { erased: ['content'], purged: true } });
    t.same(
      sealed.map(({ value }) => isOnDisk(host.made, value)),
      [true, false, true],
    );

    isProblem(t, await writer.content('s', 2), 410, 'erased');
    t.equal((await writer.content('s', 3)).status, 200);
    t.same(await writer.records('s'), linkNhe(records), 'the chain is as it was');
    t.same((await writer.redact('s', 2)).json, { erased: [], purged: true, event: null });
    const said = await host.events('content.redacted');
    t.equal(said.length, 1);
    t.match(said[0], {
      actor: { id: writer.id },
      action: { resource: 's' },
      details: { position: 2, reason: 'request 311' },
    });
  });
}

t.test('an erasure that a crash cut short is finished after it', async (t) => {
  const host = await openHost(t);
  await host.writer.appendNhe('s', entry({ content: secret() }));
  const [{ value }] = await sealedContent(host);
  host.store.purge = () => Promise.reject(new Error('killed'));
  t.match(await host.writer.redact('s', 1), { status: 202, json: { purged: false } });
  await host.close();
  const again = await openHost(t, host.made);
  t.ok(isOnDisk(host.made, value));
  await again.housekeeping.round();
  t.notOk(isOnDisk(host.made, value));
});

t.test('protected fields are lifted out, and each expires by its own retention', async (t) => {
  const host = await openHost(t);
  const { writer, admin, clock } = host;
  const fields = [
    { path: 'action.parameters', retention_seconds: 100 },
    { path: 'actor.email', retention_seconds: 1000 },
  ];
  await admin.settings({ protected_fields: fields });
  const sent = event({
    action: { verb: 'pay', parameters: { to: 'ö', amount: 5 } },
    actor: { type: 'human', id: 'u', email: 'a@example.com' },
  });
  const { records } = (await writer.append('c', [sent, event()], { key: 'k' })).json;
  t.same(records, linkAat(records));
  t.notMatch(JSON.stringify(records), /amount|example\.com/);

  const { text, headers } = await writer.content('c', 1, '?field=action.parameters');
  t.equal(text, '{"amount":5,"to":"ö"}');
  const digest = hash('sha256', Buffer.concat([Buffer.from(headers.get('Content-Salt'), 'hex'), Buffer.from(text)]));
  t.equal(records[0].action.parameters, `salted-sha256:${digest}`);
  t.match(await writer.content('c', 1), { status: 404, json: { detail: /"action.parameters", "actor.email"/ } });
  isProblem(t, await writer.redact('c', 2), 404, 'no-content');

  t.match(await writer.append('l', aatChain(1, { ...sent, chain_id: 'l' })), {
    status: 422,
    json: { detail: /"action.parameters" is protected/ },
  });
  await admin.settings({ protected_fields: [fields[1], { path: 'items.price' }] });
  t.match(await writer.append('c', event({ items: [{ price: 1 }] })), {
    status: 422,
    json: { detail: /lies in a list/ },
  });
  for (const paths of [['task_id'], ['a', 'a.b'], ['a..b']]) {
    t.ok((await admin.settings({ protected_fields: paths.map((path) => ({ path })) })).status >= 400, paths.join());
  }

  const sealed = await sealedContent(host);
  clock.ahead = 200_000;
  isProblem(
    t,
    await writer.content('c', 1, '?field=action.parameters'),
    410,
    'erased',
    'before any sweep, and though no longer protected',
  );
  await host.housekeeping.round();
  await host.housekeeping.round();
  t.equal(sealed.filter(({ value }) => isOnDisk(host.made, value)).length, 1);
  t.equal((await writer.content('c', 1, '?field=actor.email')).text, '"a@example.com"');
  t.same(
    (await host.events('content.expired')).map(({ details }) => details.records),
    [[{ chain: 'c', positions: [1] }]],
  );
  t.same((await writer.append('c', [sent, event()], { key: 'k' })).json.records, records, 'a late retry is still one');
});

t.test('a retention that is set later applies to old content, of that tenant alone', async (t) => {
  const host = await openHost(t);
  const other = await member(host, { tenant: 'acme2' });
  await host.writer.appendNhe(
    's',
    range(600, () => entry({ content: 'old' })),
  );
  await other.appendNhe('s', entry({ content: 'old' }));
  host.clock.ahead = 100_000;
  await host.writer.appendNhe('s', entry({ content: 'new' }));
  await host.admin.settings({ content_retention_seconds: 50 });
  await host.housekeeping.round();
  t.equal((await sealedContent(host)).length, 1);
  t.same([(await host.writer.content('s', 601)).text, (await other.content('s', 1)).text], ['new', 'old']);
  t.equal((await host.events('content.expired')).flatMap(({ details }) => details.records[0].positions).length, 600);
});

t.test('a longer retention brings back nothing that had expired', async (t) => {
  const host = await openHost(t);
  await host.admin.settings({ content_retention_seconds: 50 });
  await host.writer.appendNhe('s', entry({ content: 'old' }));
  host.clock.ahead = 100_000;
  await host.writer.appendNhe('s', entry({ content: 'new' }));
  await host.admin.settings({ content_retention_seconds: null });
  isProblem(t, await host.writer.content('s', 1), 410, 'erased');
  host.clock.ahead = 900_000;
  await host.housekeeping.round();
  t.equal((await sealedContent(host)).length, 1);
  t.equal((await host.writer.content('s', 2)).text, 'new');
});
