import { InvalidArgumentError } from 'commander';
import { NONCE_PATTERN } from '../../proofs/anchor/nonce.js';
import { messageOf } from '../../proofs/errors.js';
import { readDuration, readTime, readTimeOrAge } from '../time/typed-time.js';

// Parsers of the option values that several commands take.

function asOptionParser(read: (text: string) => number): (text: string) => number {
  return (text) => {
    try {
      return read(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

export const parseTime = asOptionParser(readTime);
export const parseTimeOrAge = asOptionParser(readTimeOrAge);
export const parseDuration = asOptionParser(readDuration);

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text.trim()) ? Number(text) : NaN;
    if (value >= least && value <= most) return value;
    const range = most === Number.MAX_SAFE_INTEGER ? `from ${least} up` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Expected a whole number ${range}.`);
  };
}

export function parseNonce(text: string): string {
  const nonce = text.trim().toLowerCase();
  if (!NONCE_PATTERN.test(nonce)) throw new InvalidArgumentError('Expected 16 to 64 hex digits.');
  return nonce;
}
