import { AnchorlogError, malformed } from '../../../proofs/errors.js';
import { isJsonObject } from '../../../proofs/json/strict.js';
import { parseCheckpoint } from '../../../proofs/tlog/checkpoint.js';
import type { PolicyWitness } from '../../../proofs/tlog/policy.js';
import { HttpError } from '../http.js';
import type { Source } from '../sources.js';

/** How long the log gets to publish a checkpoint that a witness has just cosigned. */
const CATCH_UP = { tries: 10, pauseMs: 300 };
/** Statuses that a server gives before it looks at the request, and which so say nothing about its routes. */
const INCONCLUSIVE_STATUSES = [401, 408, 429];

/** Whether a server has answered that it has no such route, or nothing there. */
export function isRefusal(error: unknown): error is HttpError {
  return (
    error instanceof HttpError &&
    error.status >= 400 &&
    error.status < 500 &&
    !INCONCLUSIVE_STATUSES.includes(error.status)
  );
}

/**
 * Asks a witness for its latest checkpoint. tlog-witness does not require it to serve one, but it does require it to
 * tell its size. The log's copy then serves, if it is at least that large.
 */
export async function latestCheckpoint(witness: PolicyWitness, source: Source, log: () => Source): Promise<string> {
  try {
    return await source.checkpoint();
  } catch (error) {
    // Our own witnesses give a code, and serve whatever checkpoint they have.
    if (!isRefusal(error) || error.code !== 'http-error') throw error;
  }
  let checkpoint = await logsCopy(witness, log());
  const size = await source.size(checkpoint);
  for (let tries = 0; parseCheckpoint(checkpoint).size < size; tries++) {
    if (tries === CATCH_UP.tries)
      throw new AnchorlogError('behind', `it has seen the log at size ${size}, and the log shows less`);
    await new Promise((resolve) => setTimeout(resolve, CATCH_UP.pauseMs));
    // Whatever the log does now, it must end as behind, so that its smaller copy is never taken.
    checkpoint = await logsCopy(witness, log()).catch(() => checkpoint);
  }
  return checkpoint;
}

/** The latest checkpoint with this witness's cosignature that the log will show. */
export async function logsCopy({ key }: PolicyWitness, log: Source): Promise<string> {
  const isCosigned = (note: string): boolean =>
    parseCheckpoint(note).signatures.some(({ name, keyId }) => name === key.name && keyId === key.id);
  let latest = await log.checkpoint();
  if (!isCosigned(latest)) for await (const note of keptCheckpoints(log)) if (isCosigned(note)) latest = note;
  return latest;
}

/** Yields the cosigned checkpoints that the log has kept, the oldest first. */
export async function* keptCheckpoints(log: Pick<Source, 'cosigned'>): AsyncGenerator<string> {
  for (let after: number | undefined, pages = 0; pages < 1024; pages++) {
    const page = await log.cosigned(after);
    if (!isJsonObject(page) || !Array.isArray(page.checkpoints)) throw malformed('its answer holds no checkpoints');
    yield* page.checkpoints.map(String);
    if (typeof page.next !== 'number') return;
    after = page.next;
  }
}
