import { chainTag, tenantTag } from '../anchor/names.js';
import { hexToBytes, toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { encodeBundle } from '../tlog/tiles.js';
import type { Answers, Panel } from '../verdict/panel.js';
import { forEachChain, takeRoll } from '../verdict/roll.js';
import { takeTestimony } from '../verdict/testimony.js';
import { encodeBundleFile, MAX_BUNDLE_ANSWERS, MAX_BUNDLE_BYTES, partyKey, type Bundle } from './format.js';

export interface Gathered {
  file: Uint8Array;
  /** How many signed statuses and rosters it holds. */
  answers: number;
  /** How many of the chains asked about have an anchor. */
  chains: number;
  /** For each of those, by its tag in hex, how many records a file must have. */
  lengths: Map<string, number>;
  /** Whether enough answered, about everything, for a verdict. */
  complete: boolean;
  /** Why each party that missed a question did. */
  silent: Map<string, string>;
  split?: string;
}

/** Asks about these chains, or, with none named, about all that the tenant's roster has. Only what checks goes in. */
export async function gatherBundle(panel: Panel, tenant: string, chains: readonly string[]): Promise<Gathered> {
  const { origin, nonce, asOf } = panel;
  const bundle: Bundle = { origin, tenant, nonce, asOf, answers: [], histories: [], tags: new Uint8Array() };
  const gathered: Omit<Gathered, 'file' | 'answers' | 'chains'> = {
    complete: true,
    lengths: new Map(),
    silent: new Map(),
  };

  let bytes = 0;

  /** Stops at a limit before more is gathered, and before a file is written that nobody could read. */
  function requireRoom(answers: number): void {
    if (answers <= MAX_BUNDLE_ANSWERS && bytes <= MAX_BUNDLE_BYTES) return;
    const limit = bytes > MAX_BUNDLE_BYTES ? `${MAX_BUNDLE_BYTES} bytes` : `${MAX_BUNDLE_ANSWERS} answers`;
    throw new AnchorlogError('bad-argument', `the bundle would hold over ${limit}: make several, of fewer chains`);
  }

  function keep(subject: Uint8Array, { all, silent }: Answers, complete: boolean, split: string | undefined): void {
    for (const { party, asOf, signed } of all) {
      bundle.answers.push({ party: partyKey(party.witness), subject, asOf, ...signed! });
      bytes += signed!.note.length + signed!.checkpoint.length + (signed!.proof?.length ?? 0);
    }
    requireRoom(bundle.answers.length);
    for (const { party, cause } of silent) gathered.silent.set(party.name, cause);
    gathered.complete &&= complete;
    gathered.split ??= split;
  }

  let tags = [...new Set(chains)].map((chain) => chainTag(tenant, chain));
  if (tags.length === 0) {
    const roll = await takeRoll(panel, tenantTag(tenant));
    keep(tenantTag(tenant), roll.answers, roll.complete && roll.whole, roll.split);
    bundle.tags = hexToBytes(roll.tags.join(''));
    requireRoom(roll.answers.all.length * (roll.tags.length + 1));
    tags = roll.tags.map(hexToBytes);
  }
  await forEachChain(tags, async (tag) => {
    const { answers, complete, evidence, required } = await takeTestimony(panel, tag);
    if (required > 0) gathered.lengths.set(toHex(tag), required);
    keep(tag, answers, complete && evidence.whole, evidence.split);
    if (!evidence.history.latest) return;
    const history = encodeBundle([...evidence.history.leaves()]);
    bundle.histories.push([tag, history]);
    bytes += history.length;
  });

  const file = encodeBundleFile(bundle);
  bytes = file.length;
  requireRoom(bundle.answers.length);
  return { ...gathered, file, answers: bundle.answers.length, chains: bundle.histories.length };
}
