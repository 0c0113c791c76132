// Runs each test file that standard input names as one subtest, and prints TAP.
import module from 'node:module';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { current } from './current.js';
import { resolve } from './hooks.js';

// Node 20 has only `register`, which later releases deprecate.
if (module.registerHooks) module.registerHooks({ resolve });
else module.register('./hooks.js', import.meta.url);

const FILE_TIMEOUT_MS = 900_000;

t.setTimeout(0);
for await (const file of createInterface(process.stdin)) {
  await t.test(
    file,
    { timeout: FILE_TIMEOUT_MS },
    (test) =>
      new Promise((leave, fail) => {
        Object.assign(current, { test, leave });
        import(pathToFileURL(file)).then(leave, fail);
      }),
  );
}
t.end();
