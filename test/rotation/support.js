import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { reportOf } from '../support/cli.js';
import { scratch } from '../support/commands.js';
import { lacking } from '../support/docs.js';
import { call, makeToken } from '../support/servers.js';

process.env.PATH += ':/usr/sbin';
/** For tap. CI installs logrotate, and there its tests must run. */
export const NEEDS_LOGROTATE = { skip: !process.env.ANCHORLOG_TEST_LOGROTATE && lacking('logrotate') };

export const lines = (from, to, prefix = 'line') =>
  Array.from({ length: to - from + 1 }, (_, index) => `${prefix} ${from + index}\n`).join('');

let tenants = 0;

/** A new tenant of the stack, with an empty folder in which its `app.log` is to be. */
export async function newTenant(stack, clock = stack.log.clock) {
  const tenant = `t${++tenants}`;
  const token = await makeToken(stack.log, tenant, ['anchor', 'read']);
  const { key } = (await call(`${stack.log.url}/v1/tenant-key`, { token })).json;
  const env = { ...stack.env, ANCHORLOG_TENANT: tenant, ANCHORLOG_TOKEN: token, ANCHORLOG_TENANT_KEY: key };
  const folder = scratch();
  const audit = (...args) => reportOf({ env, clock }, 'audit', folder, ...args);
  return { tenant, env, clock, folder, file: join(folder, 'app.log'), audit };
}

/** Rotates a file with the real logrotate, under these directives. */
export function logrotate(file, directives, state = scratch()) {
  const config = join(state, 'config');
  writeFileSync(config, `"${file}" {\nrotate 1000\nmissingok\n${directives.join('\n')}\n}\n`, { mode: 0o644 });
  execFileSync('logrotate', ['--force', '--state', join(state, 'state'), config]);
}

/** Each chain of an audit as its name and its records. */
export const rowsOf = ({ chains }) => chains.map(({ chain, records }) => `${chain} ${records}`);
