import { chmodSync, chownSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ROOT, scratch } from '../support/commands.js';
import { publish, runIn, serveIn } from './root.js';

/** Stands in for `docker compose`. `ports` has the host's port for each service, and `servers` gains those started. */
export function compose(t, { image, ports, servers }, path) {
  const file = parse(readFileSync(join(ROOT, path), 'utf8'), { merge: true });
  const volumes = Object.fromEntries(Object.keys(file.volumes).map((name) => [name, scratch()]));
  const innerPort = (name) => file.services[name].ports[0].split(':').at(-1);

  function containerOf(name) {
    const service = file.services[name];
    const mounts = service.volumes.map((text) => {
      const [volume, to] = text.split(':');
      // A named volume takes its owner and mode from the image's folder.
      const { uid, gid, mode } = statSync(join(image.root.path, to));
      chownSync(volumes[volume], uid, gid);
      chmodSync(volumes[volume], mode);
      return { from: volumes[volume], to };
    });
    const env = publish({ ...image.env, ...service.environment }, innerPort(name), ports[name]);
    return { ...image, user: service.user ?? image.user, readOnly: service.read_only, mounts, env };
  }

  async function up(name) {
    const { command, healthcheck } = file.services[name];
    const server = await serveIn(t, containerOf(name), [...image.entrypoint, ...command]);
    const check = healthcheck.test.slice(1).map((word) => word.replace(`:${innerPort(name)}/`, `:${server.port}/`));
    if (!check.join().includes(`:${server.port}/`)) throw new Error('the health check is of another port');
    const isHealthy = async () => (await server.exec(check)).code === 0;
    servers[name] = { ...server, isHealthy, restart: () => up(name) };
  }

  return ([verb, ...args]) => {
    const [name, ...command] = args.slice(args.findIndex((word) => !word.startsWith('-')));
    return verb === 'up' ? up(name) : runIn(containerOf(name), [...image.entrypoint, ...command]);
  };
}
