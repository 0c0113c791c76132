import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../parsers.js';

export interface ProtectedFieldFlag {
  path: string;
  /** Null keeps the content for good. If absent, the field's retention stays as it is. */
  retention_seconds?: number | null;
}

export function parseRetention(text: string): number | 'none' {
  return text === 'none' ? text : parseDuration(text);
}

/** Parses one `--protect PATH[=DURATION]`, and adds it to those that came before. */
export function parseField(text: string, earlier: ProtectedFieldFlag[] = []): ProtectedFieldFlag[] {
  const [path, retention, extra] = text.split('=');
  if (!path || extra !== undefined) throw new InvalidArgumentError('Expected PATH or PATH=DURATION.');
  if (retention === undefined) return [...earlier, { path }];
  const seconds = parseRetention(retention);
  return [...earlier, { path, retention_seconds: seconds === 'none' ? null : seconds }];
}
