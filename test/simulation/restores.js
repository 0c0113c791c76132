// A tenant that hosts content, and an operator who restores its log from a backup that lacks erasures and revocations.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { encodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { recoverStore } from '../../dist/src/log/admin/recover.js';
import { Tokens } from '../../dist/src/log/auth/tokens.js';
import { EventRestorer } from '../../dist/src/records/admin/restore-events.js';
import { stoppedHost } from '../../dist/src/records/admin/stopped-host.js';
import { appendRecords } from '../../dist/src/records/append.js';
import { readContent } from '../../dist/src/records/content.js';
import { redact } from '../../dist/src/records/erasure.js';
import { addEvent, LOG_ACTOR } from '../../dist/src/records/events.js';
import { Host } from '../../dist/src/records/host.js';
import { hostedProfile } from '../../dist/src/records/link/profiles.js';
import { MasterKey } from '../../dist/src/records/storage/master-key.js';
import { findChain, getRecord, headOf, parseRecord } from '../../dist/src/records/storage/rows.js';
import { Tenants } from '../../dist/src/records/tenant.js';
import { toProblem } from '../../dist/src/service/http/problem.js';
import { restoredWrites } from '../../dist/src/service/store-mark.js';
import { loadCheckpoint } from '../../dist/src/tree/checkpoints.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { followedLogLayout } from '../../dist/witness/followed-log.js';
import { sizeOn } from './actors.js';
import { viewOf, writeToDisk } from './memory-store.js';
import { sleep } from './world.js';

const keyFolder = mkdtempSync(join(tmpdir(), 'anchorlog-'));
const master = await MasterKey.create(join(keyFolder, 'master.key'));
rmSync(keyFolder, { recursive: true });
const profile = hostedProfile('nhe-1');
const EVENT = { actor: LOG_ACTOR, resource: 'chain' };

/** What `serve` adds to a log for tokens and hosted records. */
export async function openHosting(log) {
  const { store, config, clock } = log.options;
  const tokens = await Tokens.open(store, config.operator_token_sha256, clock);
  return { tokens, host: new Host(log, new Tenants(master), Date.now) };
}

/** One call to the running log. Gives `{value}`, `{code}` if it was refused for good, or undefined if it may be retried. */
async function call({ ledger, log }, work) {
  const { life, server } = log;
  if (!server) return undefined;
  const outcome = (async () => ({ value: await work(server.hosting) }))().catch((error) => {
    const { status, code } = toProblem(error) ?? {};
    if (!status && life.isAlive) ledger.violate('exception', error.stack);
    return status < 500 ? { code } : undefined;
  });
  const result = await Promise.race([outcome, life.ended]);
  return life.isAlive ? result : undefined;
}

async function untilAnswered(cluster, work) {
  for (; ; await sleep(50)) {
    const result = await call(cluster, work);
    if (result) return result;
  }
}

/** Runs `action(transaction, record)` on a record of the tenant. */
const withRecord = (position, action) => (hosting) =>
  hosting.host.transact('tenant', {}, async (transaction) => {
    const { chainId } = await transaction.openChain('chain');
    return action(transaction, await getRecord(transaction.tenant, transaction.reads, { chainId, position }));
  });

const reading = (position) =>
  withRecord(position, (transaction, record) =>
    readContent(transaction, { record, head: headOf(profile.rules, parseRecord(record)), field: '' }, EVENT),
  );

const appending = ({ host }) =>
  host.transact('tenant', { mayCreateTenant: true }, async (transaction) => {
    const records = [1, 2].map(() => ({ request_id: 'r', capture_mode: 'reasoning', content: 'private' }));
    const stored = await appendRecords(transaction, { chain: 'chain', profile, records, by: 'writer' });
    if (!transaction.tenant.isHosting) await addEvent(transaction, { ...EVENT, type: 'hosting.started' });
    return stored.map(({ id }) => id.position);
  });

/** The tenant's events, as an export from that disk would have them. */
async function eventsOn(disk) {
  const view = viewOf(disk);
  const tenant = await new Tenants(master).find('tenant', view);
  const chainId = tenant.layout.chainId('_events');
  const { length } = await findChain(tenant, view, chainId);
  const ids = Array.from({ length }, (_, slot) => ({ chainId, position: slot + 1 }));
  return Promise.all(ids.map((id) => getRecord(tenant, view, id).then(parseRecord)));
}

/** What a mirror with that disk serves. */
async function publishedOn(disk, origin) {
  const [view, layout] = [viewOf(disk), followedLogLayout(origin)];
  const tree = await Tree.open(view, layout);
  const tile = async ({ level, index, width }) =>
    level === 'entries'
      ? encodeBundle((await tree.bundle(index)).slice(0, width))
      : (await tree.tile(level, index)).hashes().subarray(0, width * 32);
  return { mirror: { tile }, target: await loadCheckpoint(view, layout.publishedCheckpoint()) };
}

/**
 * Backs the log up, redacts a record and revokes a token, loses the disk, restores and recovers. Meanwhile and
 * afterwards, the revoked token must not work and the erased content must not be read.
 */
export async function restoreBackup(cluster) {
  const { world, ledger, policy, log, witnesses } = cluster;
  const wanted = { tenant: 'tenant', scopes: ['content'], expires_at: null };
  const create = async () => (await untilAnswered(cluster, ({ tokens }) => tokens.create(wanted, 'operator'))).value;
  const [kept, revoked] = [await create(), await create()];
  const [erased, intact] = (await untilAnswered(cluster, appending)).value;
  const backup = new Map(log.disk);

  await untilAnswered(cluster, ({ tokens }) => tokens.revoke(revoked.id, undefined, 'operator'));
  await untilAnswered(
    cluster,
    withRecord(erased, (transaction, record) => redact(transaction, record, [''], EVENT)),
  );
  const authenticating =
    ({ token }) =>
    ({ tokens }) =>
      tokens.authenticate(`Bearer ${token}`);
  async function tryForbidden() {
    if ((await untilAnswered(cluster, authenticating(revoked))).value) ledger.violate('revoked', 'its token works');
    const { value, code } = await untilAnswered(cluster, reading(erased));
    if (value) ledger.violate('erased', 'its content was read');
    return code;
  }
  await tryForbidden();

  // A leaf that no mirror has is lost for good, and the log could then not go on.
  const [mirror] = witnesses;
  while (ledger.published.get(mirror) !== sizeOn(log.disk)) await sleep(5);
  const [lostDisk, mirrorDisk] = [log.disk, new Map(mirror.disk)];
  writeToDisk(backup, restoredWrites());
  log.wasRecovered = true;
  await log.whileStopped(async ({ store, signer, connect }) => {
    const published = await publishedOn(mirrorDisk, signer.key.name);
    await recoverStore(store, { signer, policy, connect, ...published, mirrorUrl: new URL('https://a.example') });
  }, backup);
  world.count('log: backup restored');
  if ((await tryForbidden()) === 'content-locked') world.count('log: content locked');
  await untilAnswered(cluster, ({ tokens }) => tokens.confirm(kept.id, undefined, 'operator'));
  if ((await untilAnswered(cluster, authenticating(kept))).code)
    ledger.violate('stuck', 'a confirmed token is refused');

  const events = await eventsOn(lostDisk);
  await log.whileStopped(async ({ store, config }) => {
    const restorer = await EventRestorer.open(await stoppedHost(store, config, async () => master));
    for (let done = 0; done < events.length; done += 2) await restorer.restore(events.slice(done, done + 2));
  });
  await tryForbidden();
  const { code } = await untilAnswered(cluster, reading(intact));
  if (code) ledger.violate('stuck', `every event is back, and reading gives ${code}`);
}
