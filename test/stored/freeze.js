// `node test/stored/freeze.js NAME` saves what this release stores, for every later one to open. Its keys guard nothing.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parsePolicy, Recorder } from '../../dist/src/index.js';
import { jsonLines } from '../support/chains.js';
import { chainOf } from '../support/cli.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { ALL_SCOPES, entry, event, member } from '../support/hosted.js';
import { AGENT, PRINCIPAL } from '../support/recorders.js';
import { call, startStack } from '../support/servers.js';
import { pack } from './pack.js';

const [name] = process.argv.slice(2);
if (!name) throw new Error('give a name, such as that of the release');

const teardowns = [];
try {
  const { log, witness, env, policy } = await startStack({ teardown: (end) => teardowns.push(end) });
  const folder = scratch();
  const run = (...args) => output(anchorlog(args, { env, cwd: folder }));
  const user = await member(log, { scopes: [...ALL_SCOPES, 'publish'] });
  mkdirSync(join(folder, 'chains'));
  writeFileSync(join(folder, 'token'), user.token);
  writeFileSync(join(folder, 'policy'), policy);

  writeFileSync(join(folder, 'chains/orders.jsonl'), jsonLines(chainOf('orders', 6)));
  await run('anchor', 'chains/orders.jsonl', '--every', 2, '--receipt', 'orders.proof');
  // Enough for a full tile and bundle.
  const entries = Array.from({ length: 260 }, (_, at) => btoa(`entry ${at}`));
  await call(`${log.url}/v1/entries`, { token: user.token, json: entries });
  await user.append('hosted', [event(), event()], { key: 'first' });
  await user.appendNhe('thoughts', [entry({ content: 'kept' }), entry({ content: 'erased' })]);
  await user.redact('thoughts', 2);
  writeFileSync(join(folder, 'record.proof'), (await user.proof('hosted', 2)).text);

  for (const [chain, profile] of Object.entries({ tools: 'aat-ref-1', agent: 'nhe-1' })) {
    const recorder = await Recorder.open({
      ...{ file: join(folder, `chains/${chain}.jsonl`), chain, profile, actor: AGENT, onBehalfOf: PRINCIPAL },
      log: { url: log.url, token: user.token, policy: parsePolicy(policy) },
    });
    await recorder.guard({ name: 'pay', consequence: 'transfer' }, async () => 'paid')({});
    await recorder.close();
  }

  await run('bundle', '--out', 'acme.bundle');
  await run('backup', log.folder, '--out', 'log.backup', '--with-key');
  for (const [place, server] of Object.entries({ log, witness })) {
    await server.stop();
    cpSync(server.folder, join(folder, place), { recursive: true });
  }
  writeFileSync(join(import.meta.dirname, `${name}.json.gz`), pack(folder), { flag: 'wx' });
} finally {
  await Promise.all(teardowns.map((end) => end()));
}
