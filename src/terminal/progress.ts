import { SingleBar } from 'cli-progress';

/** A smaller file gets no bar, because it is read before the bar could be seen. */
const PROGRESS_FROM_BYTES = 8 * 1024 * 1024;

/** Starts a progress bar on standard error. It shows only if that is a terminal. */
export function startBar(total: number, verb: string): SingleBar {
  const format = `{bar} {percentage}% ${verb}, {eta_formatted} left`;
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true });
  bar.start(total, 0);
  return bar;
}

export function startReadingBar(bytes: number): SingleBar | undefined {
  return bytes < PROGRESS_FROM_BYTES ? undefined : startBar(bytes, 'read');
}
