import { once } from 'node:events';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { launch, output, run, scratch, until } from '../support/commands.js';
import { lacking } from '../support/docs.js';

export const NEEDS_AGENT = { skip: !process.env.ANCHORLOG_TEST_SSH_AGENT && lacking('ssh-agent') };

/** OpenSSH's agent, on a socket of its own. `env` leads to it. After `stop`, `start` brings it back with its keys. */
export async function startAgent(t) {
  const folder = scratch();
  const [socket, askpass] = [join(folder, 'socket'), join(folder, 'askpass')];
  writeFileSync(askpass, '#!/bin/sh\necho secret\n', { mode: 0o700 });
  const env = { SSH_AUTH_SOCK: socket };
  const sshAdd = (...args) =>
    output(run('ssh-add', args, { env: { ...env, SSH_ASKPASS: askpass, SSH_ASKPASS_REQUIRE: 'force' } }));
  const files = new Map();
  let child, ended;
  const agent = {
    env,
    socket,
    async start() {
      rmSync(socket, { force: true });
      child = launch('ssh-agent', ['-D', '-a', socket]);
      ended = once(child, 'close');
      // It prints its variables once it listens.
      await once(child.stdout, 'data');
      await until(() => existsSync(socket), 'the agent');
      if (files.size > 0) await sshAdd(...files.values());
    },
    stop: () => (child.kill('SIGKILL'), ended),
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    lock: () => sshAdd('-x'),
    unlock: () => sshAdd('-X'),
    /** Gives the new key's fingerprint, as OpenSSH prints it. */
    async addKey(type = 'ed25519') {
      const file = join(scratch(), 'key');
      const printed = await output(run('ssh-keygen', ['-t', type, '-N', '', '-f', file]));
      const [fingerprint] = /SHA256:\S+/.exec(printed);
      files.set(fingerprint, file);
      await sshAdd(file);
      return fingerprint;
    },
    async removeKey(fingerprint) {
      await sshAdd('-d', files.get(fingerprint));
      files.delete(fingerprint);
    },
  };
  await agent.start();
  t.teardown(agent.stop);
  return agent;
}

/**
 * Stands in front of an agent. If `tamper(answer, request)` is set, it gives the bytes to send in the place of each
 * answer, after which the connection is closed.
 */
export async function agentProxy(t, agent) {
  const socket = join(scratch(), 'socket');
  const proxy = { env: { SSH_AUTH_SOCK: socket }, socket, tamper: undefined };
  const server = createServer((client) => {
    client.on('error', () => {});
    client.once('data', async (request) => {
      const upstream = connect(agent.socket);
      upstream.write(request);
      const [answer = Buffer.of()] = await once(upstream, 'data').catch(() => []);
      upstream.destroy();
      const bytes = await (proxy.tamper?.(answer, request) ?? answer);
      // In two pieces, the first of which cuts the length.
      client.write(bytes.subarray(0, 2), () => setImmediate(() => client.end(bytes.subarray(2))));
    });
  });
  await once(server.listen(socket), 'listening');
  t.teardown(() => void server.close());
  return proxy;
}

export const withLastBitFlipped = (bytes) => Buffer.concat([bytes.subarray(0, -1), Buffer.of(bytes.at(-1) ^ 1)]);
export const choose = (fingerprint) => ['--ssh-key', fingerprint, '--never-used'];
