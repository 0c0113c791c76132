import { recordParser, type RecordSink } from '../json/records.js';
import { isJsonObject } from '../json/strict.js';
import { MispackedError, RecordError, type ByteStream, type ReadingContext } from '../profiles/profile.js';
import type { Description } from './format.js';
import { OutsideParts } from './outside.js';
import { quotePath, valueAt } from './paths.js';
import { WrapperScanner } from './wrapper-scanner.js';

/** `readJsonRecords` for records that are in an array at `records`, or each in a wrapper at `record`, or both. */
export async function readWrappedRecords(
  file: ByteStream,
  sink: RecordSink,
  continues: boolean,
  { records, record }: Description,
  context: Pick<ReadingContext, 'onOutside'>,
): Promise<void> {
  const outside = new OutsideParts();
  let recordKeys: string[] | undefined;

  const onObject: RecordSink['onObject'] = (item, line, prepared) => {
    const inner = valueAt(item, record ?? []);
    if (!isJsonObject(inner)) {
      const problem = `has no object at ${quotePath(record!)}`;
      if (recordKeys) throw new RecordError('schema', `its wrapper ${problem}`, line);
      throw new MispackedError(`the first item ${problem}, where the description expects a record`);
    }
    if (record) outside.addBeside(item, record, records ? [`${records.join('.')}[]`] : []);
    recordKeys ??= Object.keys(inner);
    sink.onObject(inner, line, prepared);
  };

  const parser = recordParser({ ...sink, onObject }, continues);
  const input = records ? new WrapperScanner(records, parser, outside, sink.onUnfinished) : parser;
  for await (const chunk of file) input.push(chunk);
  input.end();
  for (const part of outside.list(recordKeys ?? [])) context.onOutside?.(part);
}
