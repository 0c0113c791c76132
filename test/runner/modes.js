// `npm run test:full` sets both of these variables. Either can be set alone, also for `node FILE`.
import { current } from './current.js';

/** Whether the long runs take place, at their whole size. */
const IS_FULL = Boolean(process.env.ANCHORLOG_TEST_FULL);

/** Whether each test file, command and server gets a new process. Otherwise processes are used again. */
export const IS_FRESH = Boolean(process.env.ANCHORLOG_TEST_FRESH);

/** Options for a test that `npm test` leaves out. tap writes into options, so tests that run get `false` instead. */
export const fullOnly = !IS_FULL && { skip: 'a long run, left to `npm run test:full`' };

/** The size of a run, or its list of cases. `npm test` takes the short one, and reports the other as skipped. */
export function sized(t, what, { short, full }) {
  if (!IS_FULL) t.pass(what, { skip: fullOnly.skip });
  return IS_FULL ? full : short;
}

/** For the top of a file whose set-up is not worth running, or cannot run. If the options skip, it never returns. */
export async function skipFile(t, { skip }) {
  if (!skip) return;
  t.pass('every test of this file', { skip });
  if (current.leave) current.leave();
  else t.on('end', () => setImmediate(process.exit, 0)).end();
  await new Promise(() => {});
}
