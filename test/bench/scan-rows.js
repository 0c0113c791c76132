// `verify` and `audit` with a witness that keeps only checkpoints, on a log of a thousand chains of one tenant. Each time
// is that of the whole command. The audit's folder has one chain, so it fails, after it has listed all the others.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nextLinesHead } from '../../dist/proofs/profiles/lines.js';
import { ANCHORLOG, run as runProgram, scratch, until } from '../support/commands.js';
import { range } from '../support/log-harness.js';
import { call, startStack } from '../support/servers.js';
import { inTurns } from './table.js';

const CHAINS = 1000;

export async function* scan(run) {
  const endings = [];
  const stack = await startStack({ teardown: (end) => endings.push(end) }, { witnesses: [{ mode: 'checkpoint' }] });
  try {
    const [lines, folder] = [Math.ceil(run.scaled(1_000_000) / CHAINS / 10) * 10, scratch()];
    let head;
    for (let from = 0; from < lines; from += 10) {
      const json = range(10, (at) => {
        head = nextLinesHead(head, Buffer.from(`line ${from + at}`));
        const anchor = { profile: 'lines', length: from + at + 1, head: Buffer.from(head).toString('hex') };
        return range(CHAINS, (chain) => ({ chain: `c${chain}`, ...anchor }));
      }).flat();
      await until(async () => (await call(`${stack.log.url}/v1/anchors`, { token: stack.token, json })).status === 200);
    }
    writeFileSync(join(folder, 'c0'), range(lines, (at) => `line ${at}\n`).join(''));

    const peaks = { verify: [], audit: [] };
    let cache;
    const rate = (args, wanted, isFirst) => async () => {
      if (isFirst) cache = scratch();
      const start = performance.now();
      const command = ['--import', new URL('peak-memory.js', import.meta.url).href, ANCHORLOG, ...args];
      const { stdout, stderr } = await runProgram(process.execPath, command, {
        env: { ...stack.env, ANCHORLOG_CACHE: cache },
      });
      if (!stdout.startsWith(wanted)) throw new Error(`${args[0]} gave ${stdout}${stderr}`);
      peaks[args[0]].push(Number(/peak (\S+)/.exec(stdout + stderr)[1]));
      return (1000 * lines * CHAINS) / (performance.now() - start);
    };
    const verify = ['verify', join(folder, 'c0'), '--chain', 'c0'];
    const [first, second] = await inTurns(run.rounds, [rate(verify, 'verified', true), rate(verify, 'verified')]);
    await rate(['audit', folder], 'failed: missing-chain', true)();
    const leaves = (lines * CHAINS).toLocaleString('en-US');
    yield { work: `\`verify\` that reads ${leaves} leaves`, ours: first, baseline: 50_000, unit: '/s', atLeast: 1 };
    yield { work: 'Again, from its cache', ours: second, baseline: 250_000, unit: '/s', atLeast: 1 };
    yield { work: 'Its peak memory', ours: Math.max(...peaks.verify), baseline: 200, unit: ' MB', atMost: 1 };
    yield { work: 'That of an `audit` of all its chains', ours: peaks.audit[0], baseline: 200, unit: ' MB', atMost: 1 };
  } finally {
    await Promise.all(endings.map((end) => end()));
  }
}
