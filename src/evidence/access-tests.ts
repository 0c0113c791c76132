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
import { checkRequest, OWNER, send, type Caller, type Reply, type TenantFixture } from './tenant-fixture.js';
import type { Checklist, Facts, Test } from './test-runner.js';

// Tests that a token of the right tenant is refused if it lacks the scope, is revoked or has expired.

export const EXPORT_PATH = 'tests/export';

const READ = 'GET /v1/chains/payments/records';
const OK = { status: 200 };
const NO_SCOPE = { status: 403, code: 'missing-scope' };
const BAD_TOKEN = { status: 401, code: 'bad-token' };
const HOUR_MS = 3_600_000;

/** Runs the whole export procedure, and audits the result offline. The export stays in the package as a sample. */
async function exportAndAudit(
  checklist: Checklist,
  { log: { policy }, files }: TenantFixture,
  reader: Caller,
): Promise<void> {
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
  checklist.check('control', `${reader.name}: an export, audited offline`, expected, seen, recheck);
}

export const ACCESS_TESTS: readonly Test<TenantFixture>[] = [
  {
    id: 'unauthorized-export',
    title: 'Export without the right to',
    async run(checklist, fixture) {
      const { log } = fixture;
      const reader = { ...(await log.grant(OWNER, ['read'])), name: 'A reader' };
      await checkRequest(checklist, 'control', reader, READ, OK);
      const others = SCOPES.filter((scope) => scope !== 'read');
      const withoutReadScope = { ...(await log.grant(OWNER, others)), name: 'A token with every scope but "read"' };
      await checkRequest(checklist, 'attack', withoutReadScope, READ, NO_SCOPE);
      await checkRequest(checklist, 'attack', { url: log.url, name: 'No token' }, READ, {
        status: 401,
        code: 'no-token',
      });
      const operator = { url: log.url, token: log.operatorToken, name: "The operator's token" };
      await checkRequest(checklist, 'attack', operator, READ, NO_SCOPE);
      await exportAndAudit(checklist, fixture, reader);
    },
  },
  {
    id: 'proof-to-content',
    title: 'Reach content with access to proofs',
    async run(checklist, { log, owner }) {
      const entry = 'GET /v1/chains/thoughts/records/1';
      const content = await send(owner, `${entry}/content`);
      checklist.control(`${owner.name}: ${entry}/content`, OK, { ...content });
      const auditor = { ...(await log.grant(OWNER, ['proof', 'read'])), name: 'An auditor' };
      const facts = ({ text }: Reply): Facts => ({ content: text.includes(content.text) });
      await checkRequest(checklist, 'control', auditor, `${entry}/proof`, { ...OK, content: false }, { facts });
      await checkRequest(checklist, 'attack', auditor, `${entry}/content`, { ...NO_SCOPE, content: false }, { facts });
    },
  },
  {
    id: 'revoked-reviewer',
    title: 'Read with a revoked token',
    async run(checklist, { log, owner }) {
      const reviewer = { ...(await log.grant(OWNER, ['read'])), name: 'A reviewer' };
      await checkRequest(checklist, 'control', reviewer, READ, OK);
      await checkRequest(checklist, 'control', owner, `DELETE /v1/tokens/${reviewer.id}`, { status: 204 });
      await checkRequest(checklist, 'attack', reviewer, READ, BAD_TOKEN);
      const isDenial = (line: string): boolean => line.includes('"access.denied"') && line.includes(reviewer.id);
      const facts = ({ text }: Reply): Facts => ({ denial_recorded: text.split('\n').some(isDenial) });
      await checkRequest(
        checklist,
        'attack',
        owner,
        'GET /v1/chains/_events/records',
        { denial_recorded: true },
        { facts },
      );
    },
  },
  {
    id: 'expired-access',
    title: 'Read with an expired token',
    async run(checklist, { log, shortLived: brief }) {
      const unexpired = await log.grant(OWNER, ['read'], new Date(Date.now() + HOUR_MS));
      await checkRequest(checklist, 'control', { ...unexpired, name: 'A reader before its expiry' }, READ, OK);
      while (Date.now() <= brief.expiresAt.getTime()) await sleep(50);
      const facts = ({ json }: Reply): Facts => ({ says_expired: String(json.detail).includes('expired') });
      await checkRequest(checklist, 'attack', brief, READ, { ...BAD_TOKEN, says_expired: true }, { facts });
    },
  },
];
