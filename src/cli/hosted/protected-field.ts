import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../parsers.js';

export interface Field {
  path: string;
  /** Left as it is if absent. */
  retention_seconds?: number | null;
}

export function parseRetention(text: string): number | 'none' {
  return text === 'none' ? text : parseDuration(text);
}

export function parseField(text: string, earlier: Field[] = []): Field[] {
  const [path, retention, extra] = text.split('=');
  if (!path || extra !== undefined) throw new InvalidArgumentError('Expected PATH or PATH=DURATION.');
  if (retention === undefined) return [...earlier, { path }];
  const seconds = parseRetention(retention);
  return [...earlier, { path, retention_seconds: seconds === 'none' ? null : seconds }];
}
