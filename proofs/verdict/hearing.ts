import { replayBundle } from '../bundle/replay.js';
import { AnchorlogError } from '../errors.js';
import type { SignatureCheck } from '../tlog/keys.js';
import type { Policy } from '../tlog/policy.js';
import { Panel } from './panel.js';
import type { SourceFinder } from './parties.js';

/** Where the answers come from. All but the bundle comes from the person verifying. */
export interface HearingOptions {
  /** Required if the policy lists several logs. */
  origin?: string;
  asOf?: number;
  /** Answers that were gathered earlier. With it, nobody is asked. */
  bundle?: Uint8Array;
  /** The nonce that the bundle must have been made with. */
  nonce?: string;
}

/** @throws `bad-argument`, or `malformed` for a bundle that cannot be read. */
export function convene(
  policy: Policy,
  tenant: string,
  options: HearingOptions,
  findSource: SourceFinder,
  signatureCheck?: SignatureCheck,
): Panel {
  const { origin, asOf, bundle, nonce } = options;
  if (bundle) return replayBundle(bundle, { policy, tenant, origin, asOf, nonce, signatureCheck });
  // A nonce that was known beforehand would let an old answer pass for a fresh one.
  if (nonce !== undefined) throw new AnchorlogError('bad-argument', 'a nonce goes only with a bundle');
  return new Panel({ policy, origin, asOf, findSource, signatureCheck });
}
