import { mkdir, readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import type { Logger } from 'pino';
import getRawBody from 'raw-body';
import { z } from 'zod';
import { parseUtf8 } from '../../proofs/encoding.js';
import { AnchorlogError, messageOf, wrongCall } from '../../proofs/errors.js';
import { originHash } from '../../proofs/tlog/checkpoint.js';
import { describeRedirect } from '../../proofs/url.js';
import { fileError, readSmallFile, replaceFile } from '../../src/files/files.js';
import { formatJsonFile, readJsonFile, versionOne } from '../../src/files/json-file.js';
import { fetch } from '../../src/net/fetch.js';
import { isLoopback } from '../../src/net/loopback.js';
import { pause } from '../../src/time/pause.js';
import { addLog, isKnownLog, readWitnessFolder } from '../folder.js';
import { parseLogList } from './format.js';

const LISTS_FOLDER = 'lists';
const MAX_LIST_BYTES = 32 * 1024 * 1024;
const FETCH_MS = 30_000;

const listFile = z.strictObject({ version: versionOne, source: z.string() });

export interface Applied {
  added: number;
  known: number;
  /** A sentence for each log that was passed over. */
  problems: string[];
}

export const isUrl = (source: string): boolean => /^https?:\/\//i.test(source);

/** Follows the list's new logs, and remembers the list. */
export async function addList(folder: string, given: string): Promise<Applied> {
  if ((await readWitnessFolder(folder)).config.mode === 'mirror') {
    const why = "a mirror's cosignature says that it holds the leaves, and a network's logs send none";
    throw wrongCall(`${why}: follow the list with a witness that was made with "init --mode checkpoint"`);
  }
  const source = isUrl(given) ? checkedUrl(given).href : resolve(given);
  const applied = await applyList(folder, source, new AbortController().signal);
  const lists = join(folder, LISTS_FOLDER);
  await mkdir(lists, { recursive: true }).catch((cause: unknown) => Promise.reject(fileError('create', lists, cause)));
  await replaceFile(join(lists, `${originHash(source)}.json`), formatJsonFile({ version: 1, source }));
  return applied;
}

/** The URLs and paths of the lists that the witness follows. */
export async function listSources(folder: string): Promise<string[]> {
  const lists = join(folder, LISTS_FOLDER);
  const names = await readdir(lists).catch((error: NodeJS.ErrnoException) =>
    error.code === 'ENOENT' ? [] : Promise.reject(error),
  );
  const files = names.filter((name) => name.endsWith('.json')).map((name) => readJsonFile(join(lists, name), listFile));
  return (await Promise.all(files)).map(({ source }) => source);
}

/** Applies every list now and after each pause, until `stop`. A list that fails changes nothing, and is tried again. */
export async function refreshLists(folder: string, pauseMs: number, logger: Logger, stop: AbortSignal): Promise<void> {
  const warn = (error: unknown, list?: string): void => {
    if (!stop.aborted) logger.warn({ list }, `cannot read a log list: ${messageOf(error)}`);
  };
  for (; !stop.aborted; await pause(pauseMs, stop)) {
    for (const list of await listSources(folder).catch((error: unknown) => (warn(error), []))) {
      await applyList(folder, list, stop).then(
        ({ added, problems }) => {
          if (added > 0) logger.info({ list, added }, 'following new logs');
          if (problems.length > 0) logger.warn({ list, passed_over: problems.length }, problems[0]);
        },
        (error: unknown) => warn(error, list),
      );
    }
  }
}

async function applyList(folder: string, source: string, stop: AbortSignal): Promise<Applied> {
  const bytes = isUrl(source) ? await download(checkedUrl(source), stop) : await readSmallFile(source, MAX_LIST_BYTES);
  const applied: Applied = { added: 0, known: 0, problems: [] };
  for (const { vkey, origin, line } of parseLogList(parseUtf8(bytes, 'the log list'))) {
    stop.throwIfAborted();
    // Whoever keeps the list must not be able to give a log another key.
    if (isKnownLog(folder, origin)) {
      applied.known++;
      continue;
    }
    try {
      await addLog(folder, vkey, { origin });
      applied.added++;
    } catch (error) {
      if (!['malformed', 'bad-argument'].includes((error as AnchorlogError).code)) throw error;
      applied.problems.push(`the log at line ${line} is passed over: ${messageOf(error)}`);
    }
  }
  return applied;
}

function checkedUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || url.username || url.password || url.search)
    throw wrongCall("a list's URL is shown on the about page, so it must be valid, with no password or query");
  if (url.protocol === 'https:' || isLoopback(url.hostname)) return url;
  throw wrongCall("a list decides a new log's key, so its URL must be https");
}

async function download(url: URL, stop: AbortSignal): Promise<Buffer> {
  const abort = new AbortController();
  const end = (): void => abort.abort();
  const timer = setTimeout(end, FETCH_MS);
  stop.addEventListener('abort', end);
  try {
    const { status, headers, body } = await fetch(url, { headers: {}, redirect: 'manual', signal: abort.signal });
    if (status !== 200) throw new Error(`it answered ${status}${describeRedirect(status, headers.get('Location'))}`);
    return await getRawBody(Readable.fromWeb(body!).on('error', end), { limit: MAX_LIST_BYTES });
  } catch (error) {
    throw new AnchorlogError('unreachable', `cannot fetch ${url.href}: ${messageOf((error as Error).cause ?? error)}`);
  } finally {
    clearTimeout(timer);
    stop.removeEventListener('abort', end);
    end();
  }
}
