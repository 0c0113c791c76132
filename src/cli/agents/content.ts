import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { AnchorlogError, wrongCall } from '../../../proofs/errors.js';
import { RecordError } from '../../../proofs/profiles/profile.js';
import { parseRolledName, unpackedName } from '../../../proofs/recorder-note.js';
import { fileError } from '../../files/files.js';
import { asFileError, pathsOf, readManifest, resolvePaths, type RecorderPaths } from '../../recorder/chain/folder.js';
import { deleteExpired } from '../../recorder/content/kept-files.js';
import { lookUpContent, type Lookup } from '../../recorder/content/lookup.js';
import { print, printAll, printJson } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { readContentKey } from './recorder-options.js';

const FORMAT = 'anchorlog/content/v1';
const NOT_CHECKED =
  'Anchors were not checked. To learn whether the record is the witnessed one, run "anchorlog audit".';

interface ContentFlags {
  record?: number;
  contentKeyFile?: string;
  deleteExpired?: boolean;
  json?: boolean;
}

type Answer = Omit<Lookup, 'result'> & { result: Lookup['result'] | 'broken-chain'; problem?: string };

const EXIT_CODES: Record<Answer['result'], number> = {
  matches: EXIT.ok,
  mismatch: EXIT.failed,
  'broken-chain': EXIT.failed,
  'wrong-key': EXIT.wrongCall,
  'never-kept': EXIT.unconfirmed,
  expired: EXIT.unconfirmed,
  missing: EXIT.unconfirmed,
  'no-event': EXIT.unconfirmed,
};

/** Shows what a recorder kept of one record, if that matches the record's digests. */
export async function content(file: string, options: ContentFlags): Promise<void> {
  const { record, contentKeyFile, json } = options;
  const paths = await findRecorder(file);
  if (options.deleteExpired) {
    const { deleted } = await deleteExpired(paths).catch((error: unknown) => Promise.reject(asFileError(error)));
    return json ? printJson({ format: FORMAT, deleted }) : print(`Files of expired content deleted: ${deleted}.`);
  }
  if (record === undefined) throw wrongCall('give --record, or --delete-expired');
  if (contentKeyFile === undefined) throw wrongCall("the recorder's content key is needed: give --content-key-file");

  const answer = await lookUpContent(paths, record, await readContentKey(contentKeyFile)).catch(asBrokenChain);
  const { result, event, values, parametersAt } = answer;
  const detail = explain(answer, `record ${record}`);
  process.exitCode = EXIT_CODES[result];
  if (json) {
    return printJson({
      ...{ format: FORMAT, result, detail, record },
      ...(result === 'wrong-key' && { error: detail }),
      event_type: event?.event_type ?? null,
      tool: event?.action.tool ?? null,
      expires_at: event?.kept_content?.expires_at ?? null,
      content: Object.fromEntries(values.map(({ name, ...value }) => [name, value])),
      parameters_record: parametersAt ?? null,
      not_checked: ['anchors'],
    });
  }
  printAll([
    result,
    detail,
    ...(event ? [`event: ${event.event_type}`, `tool: ${event.action.tool ?? 'none'}`] : []),
    ...values.map(({ name, text }) => `${name}: ${text}`),
    ...(parametersAt ? [`The call's parameters are with record ${parametersAt}.`] : []),
    NOT_CHECKED,
  ]);
}

/** Kept content stays in the live file's folder, so a rolled file's name stands for the live one. */
async function findRecorder(file: string): Promise<RecorderPaths> {
  const live = parseRolledName(unpackedName(file))?.live ?? file;
  const paths = await resolvePaths(live).catch((error: unknown) => {
    // In the middle of a roll there is a folder and no live file.
    if (existsSync(`${live}.recorder`)) return pathsOf(resolve(live));
    throw fileError('read', live, error);
  });
  if (await readManifest(paths)) return paths;
  throw wrongCall(`no recorder wrote ${file}, or ${paths.folder} is gone`);
}

function asBrokenChain(error: unknown): Answer {
  const broken = (problem: string): Answer => ({ result: 'broken-chain', values: [], problem });
  if (error instanceof RecordError) return broken(`at line ${error.line} of its file, ${error.message}`);
  if (error instanceof AnchorlogError && error.code === 'content-mismatch') return broken(error.message);
  throw asFileError(error);
}

function explain({ result, event, problem }: Answer, record: string): string {
  const expiry = event?.kept_content?.expires_at;
  return {
    matches: `This content matches the digests in ${record}. It is kept until ${expiry}.`,
    mismatch: `What is stored for ${record} is not what was recorded: it was changed, or belongs to another record.`,
    'broken-chain': `The chain around ${record} is broken: ${problem}.`,
    'wrong-key': `The content of ${record} was sealed under another key.`,
    'never-kept': `Nothing was kept of ${record}: keeping was off, or it brought no value that could be kept.`,
    expired: `The content of ${record} expired at ${expiry}.`,
    missing: `The content of ${record} was to be kept until ${expiry}, but is not here.`,
    'no-event': `No content of ${record} is here. Its event, which says if any was kept, is hosted or was deleted.`,
  }[result];
}
