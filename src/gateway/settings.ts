import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';

/** The options that `gateway`, `hook` and `mcp` share, and that belong to the chain's one recorder. */
export interface RecorderSettings {
  chain: string;
  file: string;
  profile?: 'aat-ref-1' | 'nhe-1';
  hosted?: boolean;
  trustLog?: boolean;
  rollBytes?: number;
  rollDaily?: boolean;
  /** The retention of kept content, in seconds. */
  keepContent?: number;
  contentKeyFile?: string;
  log?: string;
  tokenFile?: string;
  tenant?: string;
  policy?: string;
  origin?: string;
  purpose?: string;
}

/** What a caller sends as headers, so that the gateway can tell whether it records as the caller expects. */
export interface Expectations {
  'anchorlog-chain': string;
  /** A hash of each setting that decides what a receipt means or what is stored, or nothing for one that is not given. */
  'anchorlog-recording': string;
  /** The same for the log's URL and the tenant. */
  'anchorlog-destination': string;
  /** A hash of the token and its purpose. */
  'anchorlog-connection': string;
}

export function expectationsOf(settings: RecorderSettings): Expectations {
  const { chain, profile, hosted, trustLog, policy, origin, log, tokenFile, tenant, purpose } = settings;
  const read = (path?: string): string | undefined => path && readFileSync(path, 'utf8').trim();
  const hash = (...values: unknown[]): string => createHash('sha256').update(JSON.stringify(values)).digest('hex');
  const content = [settings.keepContent, read(settings.contentKeyFile)?.toLowerCase()];
  const recording = [
    profile ?? 'aat-ref-1',
    hosted,
    trustLog,
    read(policy),
    origin,
    ...content,
    settings.rollBytes,
    settings.rollDaily,
  ];
  const each = (values: unknown[]): string => values.map((value) => (value ? hash(value) : '')).join();
  return {
    'anchorlog-chain': encodeURIComponent(chain),
    'anchorlog-recording': each(recording),
    'anchorlog-destination': each([log?.replace(/\/$/, ''), tenant]),
    'anchorlog-connection': hash(read(tokenFile) ?? process.env.ANCHORLOG_TOKEN?.trim(), purpose),
  };
}
