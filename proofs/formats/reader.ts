import { exactCanonicalJson, hasExactNumber, parseKeepingNumbers } from '../json/exact.js';
import { readChainFile, type ChainShape } from '../json/mispacked.js';
import { parseCheckedLine, parseWholeLine, readJsonRecords, type RecordSink } from '../json/records.js';
import type { LineParser } from '../json/splitter.js';
import { isJsonObject } from '../json/strict.js';
import type { DescribedRecord, Task } from '../parallel/workers.js';
import type { Reader } from '../profiles/profile.js';
import { DescribedChecker, precedes, scalarAt } from './checker.js';
import type { Description, JsonFormat } from './format.js';
import { valueAt } from './paths.js';
import { recordHash } from './record-hash.js';
import { readWrappedRecords } from './wrapped.js';

const MAX_HEX_DIGITS = 128;

/** Creates the format of a description. An empty one takes any records. @param task names the format to a worker. */
export function describedFormat(task: Task, description: Description): Omit<JsonFormat, 'recognises'> {
  return {
    name: task.profile,
    reader: (hashRecord) => describedReader(task, description, hashRecord),
    prepare: (line) => prepareRecord(line, description),
  };
}

function prepareRecord(line: Uint8Array, description: Description): DescribedRecord | undefined {
  const item = parseWholeLine(line, true);
  const record = valueAt(item, description.record ?? []);
  if (!isJsonObject(record)) return undefined;
  // The reader refuses a link that is too long for a hash before it hashes the record, whose prefix may repeat the link.
  const link = description.link && valueAt(record, description.link);
  if (typeof link === 'string' && link.length > (description.digest_prefix ?? '').length + MAX_HEX_DIGITS)
    return undefined;
  const hash = description.link || description.hash ? recordHash(record, description) : undefined;
  return [exactCanonicalJson(record), hash, hasExactNumber(item)];
}

function describedReader(task: Task, description: Description, hashRecord: (text: string) => Uint8Array): Reader {
  const isWrapped = Boolean(description.records ?? description.record);
  const checksNothing = Object.keys(description).length === 0;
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
      // The items of an array end in commas, so they are not lines of their own.
      const findPrepared = description.records ? undefined : context.readAhead?.start<DescribedRecord>(task);
      const parseLine: LineParser = (bytes) => {
        const prepared = findPrepared?.(bytes);
        if (!prepared) return undefined;
        // The canonical form is then all that is needed of the record.
        if (checksNothing) return { record: {}, prepared };
        const [, , keepsNumbers] = prepared;
        const record = parseCheckedLine(bytes, keepsNumbers ? parseKeepingNumbers : JSON.parse);
        return record && { record, prepared };
      };
      const onObject: RecordSink['onObject'] = (record, line, prepared) => {
        const [canonical, hash] = (prepared as DescribedRecord | undefined) ?? [];
        if (!checker) context.onIdentity({ profile: task.profile, chain: scalarAt(record, description.chain) });
        checker ??= new DescribedChecker(description, context.recordsBefore ?? 0);
        const time = checker.check(record, line, hash);
        context.onRecord(hashRecord(canonical ?? exactCanonicalJson(record)), line, time);
      };
      const { onUnfinished, onFragment, onText } = description.records
        ? { onUnfinished: context.onUnfinished }
        : context;
      const sink = { exact: true, parseLine, onObject, onUnfinished, onFragment, onText };
      const read: typeof readJsonRecords = isWrapped
        ? (file, inner, continues = false) => readWrappedRecords(file, inner, continues, description, context)
        : readJsonRecords;
      for (const file of files) await readChainFile(file, sink, shape, checker !== undefined, read);
    },
  };
}
