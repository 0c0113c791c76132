import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { auditWith } from '../../proofs/audit.js';
import { bundleEvidence } from '../../proofs/bundle/evidence.js';
import { formatTime } from '../../proofs/time.js';
import { BUNDLE_FILE } from '../client/export.js';
import { RecordsClient } from '../client/records.js';
import { formatJsonFile } from '../files/json-file.js';
import { SCOPES } from '../log/auth/grant.js';
import { POLICY_PATH } from './scratch.js';
import { OWNER, probe, send, type Caller, type Reply, type TenantScene } from './tenant-scene.js';
import type { Facts, Test, Trial } from './trial.js';

// What a token of the right tenant can do without the right to.

export const EXPORT_PATH = 'tests/export';

const READ = 'GET /v1/chains/payments/records';
const OK = { status: 200 };
const NO_SCOPE = { status: 403, code: 'missing-scope' };
const BAD_TOKEN = { status: 401, code: 'bad-token' };
const HOUR_MS = 3_600_000;

/** The export procedure, from end to end. The result stays in the package as a sample. */
async function exportAndAudit(trial: Trial, { log: { policy }, files }: TenantScene, reader: Caller): Promise<void> {
  const saved = new Map<string, Buffer>();
  const { time } = await new RecordsClient({ url: reader.url, token: reader.token!, policy }).export(
    async (name, bytes) => {
      saved.set(name, await buffer(Readable.from(bytes)));
    },
  );
  const names = [...saved.keys()].sort();
  for (const name of names) files.set(`${EXPORT_PATH}/${name}`, saved.get(name)!);

  const folder = names.map((path) => ({ path, open: () => [saved.get(path)!] }));
  const audit = await auditWith(
    () => bundleEvidence(),
    { files: folder },
    { policy, tenant: OWNER, bundle: saved.get(BUNDLE_FILE), asOf: time },
  );
  const report = `${EXPORT_PATH}.report.json`;
  files.set(report, formatJsonFile(audit));
  const flags = `--tenant ${OWNER} --policy ${POLICY_PATH} --bundle ${EXPORT_PATH}/${BUNDLE_FILE} --as-of ${formatTime(time)} --json`;
  const expected = { verdict: 'verified', files: ['_events.jsonl', BUNDLE_FILE, 'payments.jsonl', 'thoughts.jsonl'] };
  const recheck = { command: `anchorlog audit ${EXPORT_PATH} ${flags}`, report };
  const seen = { verdict: audit.verdict, files: names };
  trial.check('control', `${reader.name}: an export, audited offline`, expected, seen, recheck);
}

export const ACCESS_TESTS: readonly Test<TenantScene>[] = [
  {
    id: 'unauthorized-export',
    title: 'Export without the right to',
    async run(trial, scene) {
      const { log } = scene;
      const reader = { ...(await log.grant(OWNER, ['read'])), name: 'A reader' };
      await probe(trial, 'control', reader, READ, OK);
      const others = SCOPES.filter((scope) => scope !== 'read');
      const lacking = { ...(await log.grant(OWNER, others)), name: 'A token with every scope but "read"' };
      await probe(trial, 'attack', lacking, READ, NO_SCOPE);
      await probe(trial, 'attack', { url: log.url, name: 'No token' }, READ, { status: 401, code: 'no-token' });
      const operator = { url: log.url, token: log.operatorToken, name: "The operator's token" };
      await probe(trial, 'attack', operator, READ, NO_SCOPE);
      await exportAndAudit(trial, scene, reader);
    },
  },
  {
    id: 'proof-to-content',
    title: 'Reach content with access to proofs',
    async run(trial, { log, owner }) {
      const entry = 'GET /v1/chains/thoughts/records/1';
      const content = await send(owner, `${entry}/content`);
      trial.control(`${owner.name}: ${entry}/content`, OK, { ...content });
      const auditor = { ...(await log.grant(OWNER, ['proof', 'read'])), name: 'An auditor' };
      const facts = ({ text }: Reply): Facts => ({ content: text.includes(content.text) });
      await probe(trial, 'control', auditor, `${entry}/proof`, { ...OK, content: false }, { facts });
      await probe(trial, 'attack', auditor, `${entry}/content`, { ...NO_SCOPE, content: false }, { facts });
    },
  },
  {
    id: 'revoked-reviewer',
    title: 'Read with a revoked token',
    async run(trial, { log, owner }) {
      const reviewer = { ...(await log.grant(OWNER, ['read'])), name: 'A reviewer' };
      await probe(trial, 'control', reviewer, READ, OK);
      await probe(trial, 'control', owner, `DELETE /v1/tokens/${reviewer.id}`, { status: 204 });
      await probe(trial, 'attack', reviewer, READ, BAD_TOKEN);
      const isDenial = (line: string): boolean => line.includes('"access.denied"') && line.includes(reviewer.id);
      const facts = ({ text }: Reply): Facts => ({ denial_recorded: text.split('\n').some(isDenial) });
      await probe(trial, 'attack', owner, 'GET /v1/chains/_events/records', { denial_recorded: true }, { facts });
    },
  },
  {
    id: 'expired-access',
    title: 'Read with an expired token',
    async run(trial, { log, brief }) {
      const inTime = await log.grant(OWNER, ['read'], new Date(Date.now() + HOUR_MS));
      await probe(trial, 'control', { ...inTime, name: 'A reader before its expiry' }, READ, OK);
      while (Date.now() <= brief.expiresAt.getTime()) await sleep(50);
      const facts = ({ json }: Reply): Facts => ({ says_expired: String(json.detail).includes('expired') });
      await probe(trial, 'attack', brief, READ, { ...BAD_TOKEN, says_expired: true }, { facts });
    },
  },
];
