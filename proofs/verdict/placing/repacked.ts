// `json` records have no field that shows them to be wrapped or reversed, but the anchors know their chain's first record.

import { AnchorlogError, quote } from '../../errors.js';
import { exactCanonicalJson } from '../../json/exact.js';
import { readJsonRecords } from '../../json/records.js';
import { isJsonObject, type JsonObject } from '../../json/strict.js';
import { privateLeaf, PrivateLeaves } from '../../private/leaves.js';
import { hintOf, parseScheme } from '../../private/scheme.js';
import { MispackedError, type ByteStream } from '../../profiles/profile.js';
import { jsonContent } from '../../profiles/registry.js';
import type { ChainState } from '../chain-state.js';
import type { Reading } from '../reading.js';

/**
 * Looks at a file that matches no anchor.
 * @throws `MispackedError` if the chain's first record is inside the file's first, or is its last.
 */
export async function refuseIfRepacked(
  file: { open?: () => ByteStream },
  state: ChainState | undefined,
  { anchored }: Reading,
): Promise<void> {
  const { profile, hint } = parseScheme(state?.profile ?? '');
  if (profile !== 'json' || !anchored?.key || !file.open) return;
  const salt = new PrivateLeaves(anchored.key, anchored.tag).saltAt(1);
  const isFirst = (value: unknown): boolean =>
    isJsonObject(value) && hintOf(privateLeaf(salt, 1, jsonContent(exactCanonicalJson(value), undefined))) === hint;
  let [first, last] = [] as (JsonObject | undefined)[];
  const onObject = (record: JsonObject): void => void ([first, last] = [first ?? record, record]);
  await readJsonRecords(file.open(), { exact: true, onObject, onUnfinished: () => undefined }).catch(
    (error: unknown) => {
      if (!(error instanceof AnchorlogError)) throw error;
    },
  );
  if (!first || isFirst(first)) return;
  if (isFirst(last)) throw new MispackedError("the chain's first record comes last; put the records oldest first");
  const wrapper = Object.entries(first).find(([, value]) => isFirst(Array.isArray(value) ? value[0] : value));
  if (wrapper) throw new MispackedError(`the records are wrapped in other JSON; take them out of ${quote(wrapper[0])}`);
}
