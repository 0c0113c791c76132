import { InvalidArgumentError } from 'commander';
import { messageOf } from '../../proofs/errors.js';
import { readDuration, readTime } from '../client/typed-time.js';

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
export const parseDuration = asOptionParser(readDuration);
