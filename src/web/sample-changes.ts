import { note, table } from '../view/components.js';
import { h, type Child } from '../view/markup.js';

interface SampleRecord {
  sequence: number;
  recorded_at: string;
  actor: { id: string };
  action: { verb: string; resource: string };
  authority: { decision: string };
  hash: string;
}

function parse(lines: string): SampleRecord[] {
  const texts = lines.trimEnd().split('\n');
  return texts.map((line) => JSON.parse(line) as SampleRecord);
}

function cellsOf({ sequence, actor, action, authority, hash }: SampleRecord): string[] {
  return [String(sequence), actor.id, `${action.verb} ${action.resource}`, authority.decision, hash.slice(0, 6)];
}

/** Shows a sample's records, and marks how they differ from the untouched ones. */
export function changesTable(text: string, untouched: string): Child {
  const [records, originals] = [parse(text), parse(untouched)];
  // A record is known by its hash or, if that was made anew, by its time.
  const originalOf = (record: SampleRecord): SampleRecord | undefined =>
    originals.find(({ hash }) => hash === record.hash) ??
    originals.find((one) => one.recorded_at === record.recorded_at && !records.some(({ hash }) => hash === one.hash));
  const sources = records.map(originalOf);
  const inOrder = originals.filter((one) => sources.includes(one));
  const kept = sources.filter(Boolean);

  const rows = records.map((record, at): Child[] => {
    const [source, cells] = [sources[at], cellsOf(record)];
    if (!source) return [...cells.map((cell) => h('mark', '', cell)), 'added'];
    const before = cellsOf(source);
    const isChanged = cells.some((cell, column) => cell !== before[column]);
    const change = kept.indexOf(source) !== inOrder.indexOf(source) ? h('mark', '', 'moved') : isChanged && 'changed';
    return [...cells.map((cell, column) => (cell === before[column] ? cell : h('mark', '', cell))), change];
  });
  for (const [at, original] of originals.entries())
    if (!sources.includes(original))
      rows.splice(at, 0, [...cellsOf(original).map((cell) => h('del', '', cell)), 'gone']);
  return [
    table(['No.', 'Agent', 'Action', 'Decision', 'Hash', 'Change'], rows),
    note(h('mark', '', 'Marked'), ' is new or changed. ', h('del', '', 'Struck out'), ' is not in the file.'),
  ];
}
