// Runs the tests of the servers once more, with every store in PostgreSQL. Those left out reach into LevelDB's files.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ROOT } from '../support/commands.js';
import { NO_POSTGRES, startPostgres } from '../support/postgres.js';

const FILES = [
  'store/contract',
  'store/values',
  'tree/anchor-index',
  'tree/damage',
  'tree/hash-index',
  'tree/tree',
  'stored/upgrade',
  'log/http/writes',
  'log/auth/tokens',
  'records/access',
  'records/append',
  'service/http/read-routes',
  'service/http/rosters',
  'witness/add-checkpoint',
  'witness/add-entries',
  'witness/anchors',
  'faults/kill',
];

if (NO_POSTGRES) throw new Error(NO_POSTGRES);
const teardowns = [];
const { url } = await startPostgres({ teardown: (end) => teardowns.push(end) });
const files = (process.argv.length > 2 ? process.argv.slice(2) : FILES).map((name) => `test/${name}.test.js`);
const env = { ...process.env, ANCHORLOG_TEST_DATABASE: url, ANCHORLOG_TEST_FULL: '1' };
[process.exitCode] = await once(
  spawn(process.execPath, ['test/runner/main.js', ...files], { cwd: ROOT, env, stdio: 'inherit' }),
  'close',
);
for (const end of teardowns) await end();
