// Every choice that the audited party has of what to hand over.
import { textOf, LINES } from '../proofs/verdict/tenant.js';
import { aatRecord, jsonLines, linkAat } from '../support/chains.js';

const forged = (records) => linkAat(records.with(0, { ...records[0], task_id: 'forged' }));
const cutAt =
  (length) =>
  ({ records, anchors }) => ({
    text: jsonLines(records.slice(0, length)),
    lacks: anchors.filter((anchor) => anchor.length > length),
    isUnread: length === 2,
  });
const altered =
  (change) =>
  ({ records }) => ({ text: jsonLines(change(records)), lacks: [], isAltered: true });

/** For `verify`. */
export const FILES = {
  whole: cutAt(4),
  'cut at the second anchor': cutAt(3),
  'cut between anchors': cutAt(2),
  'cut at the first anchor': cutAt(1),
  rebuilt: altered(forged),
  'with a record added': ({ records }) => ({
    text: jsonLines(linkAat([...records, aatRecord(5)])),
    lacks: [],
    isUnread: true,
  }),
};

const startingAt =
  (first) =>
  ({ records, anchors }) => ({
    text: jsonLines(records.slice(first - 1)),
    absent: anchors.find(({ length }) => length >= first - 1),
  });

/** For `verify --since`. `absent` is the anchor that covers the last record that is gone. */
export const LATER_FILES = Object.fromEntries([2, 3, 4].map((first) => [`from record ${first}`, startingAt(first)]));

const asFile = (choice) => (history) => {
  const { text, ...facts } = choice(history);
  return { files: { 'pay.jsonl': text }, ...facts };
};
const hiddenIn =
  (path, facts) =>
  ({ records }) => ({
    files: { 'pay.jsonl': `{}\n${jsonLines(forged(records))}`, [path]: jsonLines(records) },
    lacks: [],
    isUnread: true,
    ...facts,
  });
const inParts = (records) => ({
  z: jsonLines(records.slice(0, 1)),
  y: jsonLines(records.slice(1, 3)),
  x: jsonLines(records.slice(3)),
});

const besideLog = (filesOf, isUnread) => (history) => ({
  files: { 'logs/app.log': textOf(LINES), ...filesOf(history) },
  lacks: [],
  isUnread,
});

/** For `audit`: what stands for the chain `ach_1`, and what else the folder holds. */
export const FOLDERS = {
  chain: {
    whole: asFile(FILES.whole),
    cut: asFile(FILES['cut at the second anchor']),
    withheld: ({ anchors }) => ({ files: {}, lacks: anchors }),
    'in parts': ({ records }) => ({ files: inParts(records), lacks: [] }),
    'in parts, less the middle': ({ records }) => ({
      files: { ...inParts(records), y: '' },
      lacks: [],
      isAltered: true,
    }),
    'beside a shorter copy': ({ records }) => ({
      files: { a: jsonLines(records.slice(0, 3)), b: jsonLines(records) },
      lacks: [],
      isUnread: true,
    }),
    'in parts that overlap': ({ records }) => ({
      files: { a: jsonLines(records.slice(0, 3)), b: jsonLines(records.slice(1)) },
      lacks: [],
      isUnread: true,
    }),
    'beside a forged copy': ({ records }) => ({
      files: { a: jsonLines(records), b: jsonLines(forged(records)) },
      lacks: [],
      isAltered: true,
    }),
    'in a subfolder, behind a forgery': hiddenIn('old/x'),
    'in litter, behind a forgery': hiddenIn('.cache/.DS_Store'),
    'in litter alone': ({ records }) => ({ files: { '.DS_Store': jsonLines(records) }, lacks: [], isMisplaced: true }),
  },
  rest: {
    'the log file, litter and a README': besideLog(() => ({ 'Thumbs.db': 'x', README: 'Hello' })),
    'no log file': ({ leaves }) => ({ files: {}, lacks: leaves.slice(-1) }),
    'the log file behind a forgery': besideLog(() => ({ 'app.log': textOf(LINES), 'logs/app.log': 'forged\n' }), true),
    'a README with records': besideLog(({ records }) => ({ README: `Hello\n${jsonLines(forged(records))}` }), true),
    'a manifest': besideLog(() => ({ 'manifest.json': '{"chain_id":"ach_1"}' }), true),
  },
};

export function folderOf(world, history) {
  const parts = Object.entries(FOLDERS).map(([part, choices]) => choices[world[part]](history));
  const any = (fact) => parts.some((part) => part[fact]);
  return {
    files: Object.assign({}, ...parts.map(({ files }) => files)),
    lacks: parts.flatMap(({ lacks }) => lacks),
    ...{ isAltered: any('isAltered'), isUnread: any('isUnread'), isMisplaced: any('isMisplaced') },
  };
}
