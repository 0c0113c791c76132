import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { freePort, output, ROOT, scratch } from '../support/commands.js';
import { call } from '../support/servers.js';
import { publish, runIn, serveIn } from './root.js';

/** Lays files out as the kubelet does: owned by root and the pod's group, behind two symbolic links. */
function projected(data, mode, group) {
  const folder = scratch();
  mkdirSync(join(folder, '..version'));
  symlinkSync('..version', join(folder, '..data'));
  for (const [name, content] of Object.entries(data)) {
    writeFileSync(join(folder, '..version', name), content);
    symlinkSync(join('..data', name), join(folder, name));
    chownSync(join(folder, name), 0, group);
    chmodSync(join(folder, name), mode);
  }
  chmodSync(folder, 0o755);
  return folder;
}

/** What the kubelet does to a volume each time that it mounts it. */
function applyGroup(folder, { fsGroup, fsGroupChangePolicy }) {
  if (fsGroupChangePolicy === 'OnRootMismatch' && statSync(folder).gid === fsGroup) return;
  execFileSync('chgrp', ['-R', String(fsGroup), folder]);
  execFileSync('chmod', ['-R', 'ug+rwX', folder]);
  chmodSync(folder, statSync(folder).mode | 0o2000);
}

/** Stands in for `kubectl` and a cluster. `servers` gains each container's first replica, and `pods` all of them. */
export function kubernetes(t, { image, ports, servers, cwd }) {
  const objects = { secret: {}, configmap: {} };
  const pods = {};

  function environmentOf(container) {
    const own = {};
    for (const { name, value, valueFrom } of container.env ?? []) {
      const from = valueFrom?.configMapKeyRef;
      own[name] = from
        ? objects.configmap[from.name][from.key]
        : value.replace(/\$\((\w+)\)/g, (text, other) => own[other] ?? text);
    }
    return { ...image.env, ...own };
  }

  async function startPod(podName, { spec }, claims, port) {
    const { runAsUser, runAsGroup, fsGroup } = spec.securityContext;
    const volumes = { ...claims };
    for (const folder of Object.values(claims)) applyGroup(folder, spec.securityContext);
    for (const { name, secret, configMap } of spec.volumes ?? []) {
      const data = secret ? objects.secret[secret.secretName] : objects.configmap[configMap.name];
      volumes[name] = projected(data, (secret ?? configMap).defaultMode ?? 0o644, fsGroup);
    }
    const containerOf = (container) => ({
      ...image,
      user: `${runAsUser}:${runAsGroup}`,
      readOnly: container.securityContext.readOnlyRootFilesystem,
      env: environmentOf(container),
      mounts: container.volumeMounts.map(({ name, mountPath: to, readOnly }) => ({
        from: volumes[name],
        to,
        readOnly,
      })),
    });
    for (const init of spec.initContainers ?? []) await output(runIn(containerOf(init), init.command));

    const [main] = spec.containers;
    const [{ name: portName, containerPort }] = main.ports;
    const container = containerOf(main);
    const server = await serveIn(t, { ...container, env: publish(container.env, containerPort, port) }, main.command);
    const passes = async ({ httpGet }) =>
      httpGet.port === portName && (await call(server.url + httpGet.path)).status === 200;
    const probes = [main.startupProbe, main.livenessProbe, main.readinessProbe];
    pods[podName] = {
      ...server,
      isHealthy: async () => (await Promise.all(probes.map(passes))).every(Boolean),
      restart: (withClaims = claims) => startPod(podName, { spec }, withClaims, port),
    };
    if (podName.endsWith('-0')) servers[main.name] = pods[podName];
  }

  const verbs = {
    async apply([, path]) {
      const documents = parseAllDocuments(readFileSync(join(ROOT, path), 'utf8')).map((one) => one.toJS());
      const [service, { metadata, spec }] = documents;
      const [main] = spec.template.spec.containers;
      t.strictSame(
        [service.spec.selector, spec.selector.matchLabels, service.spec.ports[0].targetPort],
        [spec.template.metadata.labels, spec.template.metadata.labels, main.ports[0].name],
        `${path}: the Service leads to the pods`,
      );
      const start = async (_, at) => {
        const claims = Object.fromEntries(spec.volumeClaimTemplates.map((claim) => [claim.metadata.name, scratch()]));
        await startPod(`${metadata.name}-${at}`, spec.template, claims, at === 0 ? ports[main.name] : await freePort());
      };
      await Promise.all(Array.from({ length: spec.replicas }, start));
    },
    rollout() {},
    exec: ([pod, , ...command]) => pods[pod].exec(command),
    create([kind, ...args]) {
      const data = (objects[kind][args.findLast((word) => !word.startsWith('--'))] = {});
      for (const [, source, text] of args.map((word) => /^--from-(\w+)=(.*)/.exec(word)).filter(Boolean)) {
        if (source === 'literal') data[text.split('=')[0]] = text.slice(text.indexOf('=') + 1);
        else for (const path of text.split(',')) data[basename(path)] = readFileSync(join(cwd, path), 'utf8');
      }
    },
  };
  return Object.assign(([verb, ...args]) => verbs[verb](args), { pods });
}
