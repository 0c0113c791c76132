import { wrongCall } from '../../../proofs/errors.js';
import type { RecorderSettings } from '../../gateway/settings.js';
import type { RecorderOptions } from '../../recorder/types.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

/** Turns the settings of `gateway`, `hook` or `mcp` into the recorder's options, reading the files that they name. */
export async function recorderOptions(settings: RecorderSettings): Promise<RecorderOptions> {
  const { file, chain, profile, hosted, trustLog } = settings;
  const policy = await optionalPolicy(settings);
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  return {
    file,
    chain,
    profile,
    log: { ...(await connectionOptions(settings, policy)), policy, hosted, trustLog },
    actor: { type: 'agent', id: chain },
    roll: { bytes: settings.rollBytes, daily: settings.rollDaily },
  };
}
