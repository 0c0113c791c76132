/** In a worker, `test` is the subtest of the running file, and `leave` ends it without waiting for the rest of the file. */
export const current = { test: undefined, leave: undefined };
