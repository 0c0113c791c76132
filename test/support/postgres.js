import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { fullOnly } from '../runner/modes.js';
import { freePort, scratch } from './commands.js';

/** The folder of PostgreSQL's programs. */
const PROGRAMS = process.env.ANCHORLOG_TEST_POSTGRES;
/** With one, every server and store that the tests make is in this database. */
export const SUITE_DATABASE = process.env.ANCHORLOG_TEST_DATABASE;

export const NO_POSTGRES = !PROGRAMS && "set ANCHORLOG_TEST_POSTGRES to the folder of PostgreSQL's initdb";
export const needsPostgres = { skip: fullOnly.skip || NO_POSTGRES };

export const levelOnly = { skip: SUITE_DATABASE && 'it reaches into Level' };

export const inNewSchema = (database) => `${database}?schema=s${randomBytes(6).toString('hex')}`;

/** PostgreSQL refuses to run as root. */
function account() {
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid() === 0 ? { uid: id('-u'), gid: id('-g') } : {};
}

/** A server of its own on loopback, with the default settings, so it syncs. `t.teardown` ends it. */
export async function startPostgres(t) {
  const [home, port, user] = [scratch(), await freePort(), account()];
  if (user.uid) chownSync(home, user.uid, user.gid);
  const program = (name, ...args) => promisify(execFile)(join(PROGRAMS, name), args, { ...user, cwd: home });
  const address = ['-h', '127.0.0.1', '-p', String(port), '-U', 'test'];
  const postgres = {
    port,
    url: `postgres://test@127.0.0.1:${port}/postgres`,
    data: 'data',
    start(settings = '') {
      const options = `-h 127.0.0.1 -p ${port} -k '' -c max_connections=300 ${settings}`;
      return program('pg_ctl', 'start', '-D', postgres.data, '-l', 'server.log', '-o', options);
    },
    /** As in a crash. */
    stop: () => program('pg_ctl', 'stop', '-D', postgres.data, '-m', 'immediate'),
    /** Makes a copy, which `start` serves once `data` is set to its name. */
    backUp: (name) => program('pg_basebackup', ...address, '-D', name, '-c', 'fast', '--no-sync'),
    sql: async (text) => (await program('psql', ...address, '-d', 'postgres', '-AtXc', text)).stdout.trim(),
  };
  await program('initdb', '-D', 'data', '-U', 'test', '-A', 'trust', '--no-sync', '--no-locale');
  await postgres.start();
  t.teardown(() => postgres.stop().catch(() => {}));
  return postgres;
}
