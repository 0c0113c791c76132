import { resolve } from 'node:path';
import { z } from 'zod';
import { formatVkey, NOTE_KEY, parseVkey } from '../../proofs/tlog/keys.js';
import type { PolicyGroup } from '../../proofs/tlog/policy.js';
import { readJsonFile, versionOne } from '../files/json-file.js';
import { readPolicy } from '../files/policy-file.js';
import type { LogConfig } from '../log/config.js';
import { KEY_FILE, logFilePath, POLICY_FILE, readLogConfig } from '../log/folder.js';
import { readDatabaseUrl } from '../service/engine.js';
import { readCustody, type Custody } from './custody.js';
import { PublishableError, readOrNoteGap, type Gap } from './gaps.js';
import { withReadOnlyStore } from './read-only-store.js';
import { readRetention, type Retention } from './retention.js';

/** What the package says about the real log. Each part is null if it could not be read. */
export interface Deployment {
  key: { origin: string; vkey: string; earlier_vkeys: string[] } | null;
  policy: {
    logs: string[];
    witnesses: { name: string; vkey: string; server: string | null }[];
    groups: PolicyGroup[];
    quorum: string;
  } | null;
  engine: 'level' | 'postgresql' | null;
  settings: ReturnType<typeof publicSettings> | null;
  custody: Custody[] | null;
  retention: Retention | null;
}

/** Reads only the public fields of the key file. It works even if the log would refuse the file for its permissions. */
async function readPublicKey(folder: string): Promise<Deployment['key']> {
  const schema = z.object({ version: versionOne, vkey: z.string(), replaces: z.array(z.string()).default([]) });
  const { vkey, replaces } = await readJsonFile(logFilePath(folder, KEY_FILE), schema);
  const key = parseVkey(vkey, NOTE_KEY);
  const earlier_vkeys = replaces.map((earlier) => formatVkey(parseVkey(earlier, NOTE_KEY)));
  return { origin: key.name, vkey: formatVkey(key), earlier_vkeys };
}

/**
 * Reads the policy without its comments, and cuts each URL down to its scheme, host and port. The rest may hold a
 * secret.
 */
async function readPublicPolicy(path: string): Promise<Deployment['policy']> {
  const { logs, witnesses, groups, quorum } = await readPolicy(path);
  const serverOf = (url = ''): string | null => (URL.canParse(url) ? new URL(url).origin : null);
  return {
    logs: logs.map(({ key }) => formatVkey(key)),
    witnesses: witnesses.map(({ name, key, url }) => ({ name, vkey: formatVkey(key), server: serverOf(url) })),
    groups,
    quorum,
  };
}

/**
 * Picks the settings that are safe to publish. They are listed one by one, so that a new setting stays out of the
 * package until someone has decided that it holds no secret.
 */
function publicSettings(config: LogConfig, tenant = ''): Record<string, unknown> & { tls: boolean } {
  const { heartbeat_seconds, publish_wait_seconds, witness_timeout_seconds, sweep_seconds, bucket } = config;
  const tenantConfig = new Map(Object.entries(config.tenants ?? {})).get(tenant);
  return {
    tls: config.tls !== undefined,
    reads_need_a_token: config.read_token_sha256 !== undefined,
    heartbeat_seconds,
    publish_wait_seconds,
    witness_timeout_seconds,
    sweep_seconds,
    witnesses: config.witnesses ?? {},
    rate_limit: (tenantConfig ?? config).rate_limit ?? null,
    tenant_share: config.tenant_share,
    limits: config.limits,
    bucket: bucket ? { private: bucket.private, min_interval_seconds: bucket.min_interval_seconds } : null,
  };
}

/** Describes the log in `folder`, and adds to `gaps` whatever cannot be read. It changes nothing in the folder. */
export async function describeDeployment(
  folder: string,
  { logPolicy = logFilePath(folder, POLICY_FILE), tenant }: { logPolicy?: string; tenant?: string },
  gaps: Gap[],
): Promise<Deployment> {
  const secret = { isSecret: true };
  const key = await readOrNoteGap(gaps, "The log's origin and key", () => readPublicKey(folder), secret);
  const policy = await readOrNoteGap(gaps, "The log's policy", () => readPublicPolicy(logPolicy));
  const config = await readOrNoteGap(gaps, "The log's settings", () => readLogConfig(folder));
  const store = await readOrNoteGap(
    gaps,
    "The log's engine",
    async () => ({ url: await readDatabaseUrl(folder) }),
    secret,
  );
  const custody = await readOrNoteGap(gaps, 'The custody of its keys', () => readCustody(folder, config));

  async function retention(): Promise<Retention> {
    if (!config || !store) throw new PublishableError("they depend on the log's settings and engine");
    const masterKeyFile = resolve(folder, config.master_key_file);
    return withReadOnlyStore(folder, store.url, (view) => readRetention(view, masterKeyFile, tenant));
  }
  return {
    key,
    policy,
    engine: store && (store.url === undefined ? 'level' : 'postgresql'),
    settings: config && publicSettings(config, tenant),
    custody,
    retention: await readOrNoteGap(gaps, 'The retention rules in force', retention, secret),
  };
}
