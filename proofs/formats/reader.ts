import { exactCanonicalJson } from '../json/exact.js';
import { readChainFile, type ChainShape } from '../json/mispacked.js';
import { readJsonRecords } from '../json/records.js';
import type { JsonObject } from '../json/strict.js';
import type { Reader } from '../profiles/profile.js';
import { DescribedChecker, precedes, scalarAt } from './checker.js';
import type { Description } from './format.js';
import { valueAt } from './paths.js';
import { readWrappedRecords } from './wrapped.js';

/** Creates the reader of a description. An empty one takes any records. */
export function describedReader(
  name: string,
  description: Description,
  hashRecord: (text: string) => Uint8Array,
): Reader {
  const isWrapped = Boolean(description.records ?? description.record);
  const marker = description.link ?? description.hash ?? description.sequence ?? description.parent;
  const shape: ChainShape = {
    // A description that names the wrapper needs no advice to take the records out of it.
    isRecord: (object) => !isWrapped && marker !== undefined && valueAt(object, marker) !== undefined,
    precedes: (older, newer) => precedes(older, newer, description),
  };
  return {
    hasPositions: description.sequence !== undefined,
    async read(files, context) {
      let checker: DescribedChecker | undefined;
      const onObject = (record: JsonObject, line: number): void => {
        if (!checker) context.onIdentity({ profile: name, chain: scalarAt(record, description.chain) });
        checker ??= new DescribedChecker(description, context.recordsBefore ?? 0);
        const time = checker.check(record, line);
        context.onRecord(hashRecord(exactCanonicalJson(record)), line, time);
      };
      const { onUnfinished, onFragment, onText } = description.records
        ? { onUnfinished: context.onUnfinished }
        : context;
      const sink = { exact: true, onObject, onUnfinished, onFragment, onText };
      const read: typeof readJsonRecords = isWrapped
        ? (file, inner, continues = false) => readWrappedRecords(file, inner, continues, description, context)
        : readJsonRecords;
      for (const file of files) await readChainFile(file, sink, shape, checker !== undefined, read);
    },
  };
}
