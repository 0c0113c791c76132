import { wrongCall } from '../../../proofs/errors.js';
import { readSmallFile } from '../../files/files.js';
import type { RecorderSettings } from '../../gateway/settings.js';
import type { RecorderOptions } from '../../recorder/types.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

export async function readContentKey(path: string): Promise<Uint8Array> {
  const hex = (await readSmallFile(path, 4096)).toString().trim();
  if (!/^[0-9a-f]{64}$/i.test(hex)) throw wrongCall(`${path} must hold 64 hex digits, in UTF-8, and nothing else`);
  return Buffer.from(hex, 'hex');
}

/** Turns the settings of `gateway`, `hook` or `mcp` into the recorder's options, reading the files that they name. */
export async function recorderOptions(settings: RecorderSettings): Promise<RecorderOptions> {
  const { file, chain, profile, hosted, trustLog, keepContent, contentKeyFile } = settings;
  if (keepContent !== undefined && contentKeyFile === undefined)
    throw wrongCall('--keep-content needs a key: give --content-key-file');
  const policy = await optionalPolicy(settings);
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  return {
    file,
    chain,
    profile,
    log: { ...(await connectionOptions(settings, policy)), policy, hosted, trustLog },
    actor: { type: 'agent', id: chain },
    contentKey: contentKeyFile === undefined ? undefined : await readContentKey(contentKeyFile),
    keepContent: keepContent === undefined ? undefined : { retentionMs: keepContent * 1000 },
    roll: { bytes: settings.rollBytes, daily: settings.rollDaily },
  };
}
