import { chmodSync, chownSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { scratch } from '../support/commands.js';
import { call } from '../support/servers.js';
import { runIn, serveIn } from './root.js';

/**
 * Stands in for a host with systemd, on which the image's commands are installed.
 * @param files the text of each environment file, by its path.
 */
export function systemd(t, { image: { root }, servers }, files) {
  const users = {};

  async function enable(path) {
    const lines = Array.from(readFileSync(path, 'utf8').matchAll(/^(\w+)=(.*)$/gm), ([, ...pair]) => pair);
    const unit = Object.fromEntries(lines);
    const { user, mounts } = users[unit.User];
    const state = mounts.filter(({ to }) => to === `/var/lib/${unit.StateDirectory}`);
    chmodSync(state[0].from, unit.StateDirectoryMode);
    const env = { ...parseEnv(unit.Environment), ...parseEnv(files[unit.EnvironmentFile.replace(/^-/, '')]) };
    const container = { root, user, env, mounts: state, umask: unit.UMask, readOnly: unit.ProtectSystem === 'strict' };
    const server = await serveIn(t, container, unit.ExecStart.split(' '));
    const isHealthy = async () => (await call(`${server.url}/readyz`)).status === 200;
    servers[path.includes('witness') ? 'witness' : 'log'] = { ...server, isHealthy, restart: () => enable(path) };
  }

  return {
    useradd(args) {
      const [id, home] = [900 + Object.keys(users).length, scratch()];
      chownSync(home, id, id);
      users[args.at(-1)] = { user: `${id}:${id}`, mounts: [{ from: home, to: args[args.indexOf('--home-dir') + 1] }] };
    },
    runuser: ([, name, , ...command]) => runIn({ root, ...users[name] }, command),
    systemctl: (args) => enable(args.at(-1)),
  };
}
