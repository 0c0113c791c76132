// This folder lets a witness take part in a witness network: it follows the logs of that network's lists, and says so
// on its about page. This file reads a list, and following.ts applies it. A list may only ever add a log.

import { malformed } from '../../proofs/errors.js';

/** Each log takes a file and a place in memory. */
export const MAX_LISTED_LOGS = 50_000;

export interface ListedLog {
  vkey: string;
  origin: string;
  /** Of its `vkey`. */
  line: number;
}

/** Parses `logs/v0` of transparency-dev/witness-network. The keys are not checked. @throws `malformed` */
export function parseLogList(text: string): ListedLog[] {
  const lines = text
    .split('\n')
    .map((content, at) => ({ content: content.trim(), line: at + 1 }))
    .filter(({ content }) => content !== '' && !content.startsWith('#'));
  if (lines[0]?.content !== 'logs/v0') throw malformed('a log list starts with the line "logs/v0"');

  let at = 1;
  const optional = (keyword: string): string | undefined => {
    const [, found, value] = /^(\S+)\s+(.+)$/.exec(lines[at]?.content ?? '') ?? [];
    if (found !== keyword) return undefined;
    at++;
    return value;
  };
  const required = (keyword: string): string => {
    const value = optional(keyword);
    if (value !== undefined) return value;
    throw malformed(
      `the log list needs "${keyword}" and its value at ${lines[at] ? `line ${lines[at]!.line}` : 'its end'}`,
    );
  };

  const logs: ListedLog[] = [];
  while (at < lines.length) {
    const { line } = lines[at]!;
    const vkey = required('vkey');
    const origin = optional('origin') ?? vkey.split('+')[0]!;
    const qpd = required('qpd');
    if (!/^[1-9]\d*$/.test(qpd) || Number(qpd) >= 2 ** 31)
      throw malformed(`the "qpd" at line ${lines[at - 1]!.line} of the log list is not a number from 1 to 2^31-1`);
    required('contact');
    if (logs.push({ vkey, origin, line }) > MAX_LISTED_LOGS)
      throw malformed(`the list has over ${MAX_LISTED_LOGS} logs`);
  }
  return logs;
}
