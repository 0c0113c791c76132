import { messageOf, quote } from '../errors.js';
import type { SkippedFile } from '../verdict/folder/files.js';
import type { NoteFault } from '../verdict/folder/recorder-notes.js';
import { formatCount } from './words.js';

const REASONS = {
  empty: 'it is empty',
  litter: 'operating systems and tools leave such files',
  readme: 'it is a README',
  checksums: 'it is a list of checksums',
  bundle: 'it is a bundle, which is used only with --bundle',
  report: "it is a report of anchorlog's",
  format: 'it is a format description',
  position: 'it says where the file beside it starts',
  link: 'it is a link to another file of the folder',
  'unused-format': 'it is a format description with which no chain was anchored',
  recorder: "it is a recorder's own state",
  excluded: 'you excluded it',
  unknown: 'it could not be matched to any chain, by its first record, its name or its content',
  'holds-records': "it holds a record's fields, but its name or its start is not that of a chain's file",
  'after-break': 'its chain breaks off before this part',
  overlap: 'it starts in the middle of another file of its chain',
  'needed-overlap': 'it starts in the middle of another file of its chain, and only its further records were read',
};

function describeNote({ code, line, record }: NoteFault): string {
  if (code === 'hosted')
    return 'its recorder says that the texts of the actions are in the log that hosts the chain; read them there, and exclude this file';
  if (code === 'absent') return `it lacks the content of entry ${formatCount(record!)}`;
  return `line ${line} ${code === 'unreadable' ? "cannot be read as a recorder's note" : 'holds what the chain does not cover'}`;
}

export function describeSkipped(skipped: SkippedFile): string {
  if (skipped.code === 'unreadable') return messageOf(skipped.error);
  if (skipped.code === 'same-name') return `${skipped.other} is taken for the chain of this name`;
  if (skipped.code === 'same-chain') return `it begins the same chain as ${skipped.other}`;
  if (skipped.code === 'named-otherwise') return `it is named for the chain ${quote(skipped.other)}, but holds another`;
  if (skipped.code === 'shorter-copy') return `it is a shorter copy of ${skipped.other}`;
  return skipped.code === 'note' ? describeNote(skipped.fault) : REASONS[skipped.code];
}
