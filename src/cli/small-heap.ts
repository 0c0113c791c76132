import { setFlagsFromString } from 'node:v8';

/** For a command that holds much. By default V8 lets the heap grow to four times what is in use. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=25');
}
