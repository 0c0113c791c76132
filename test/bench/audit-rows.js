// `audit` and `bundle` on a tenant with many chains of five records, each in a file of its own. A chain's cost is the
// time that it adds to the whole command, counted in records that `verify` reads in that time.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jsonLines, linkAat } from '../support/chains.js';
import { scratch, until } from '../support/commands.js';
import { range } from '../support/log-harness.js';
import { call, makeToken } from '../support/servers.js';
import { peakOf, timed, writeChain } from './record-rows.js';
import { atRest, Stack } from './stack.js';
import { inTurns, median } from './table.js';
import { auditRecord } from './work.js';

const RECORDS = 5;
const CHAINS_IN_A_FOLDER = 1000;

/** Writes a tenant's chains, and anchors the last `anchors` records of each. @returns the arguments to audit it. */
export async function writeTenant(log, tenant, chains, anchors, folder = scratch()) {
  const token = await makeToken(log, tenant, ['anchor']);
  for (let from = 0; from < chains; from += CHAINS_IN_A_FOLDER) {
    mkdirSync(join(folder, String(from)), { recursive: true });
    const heads = range(Math.min(CHAINS_IN_A_FOLDER, chains - from), (offset) => {
      const chain = `ach_${from + offset}`;
      const records = linkAat(range(RECORDS, (at) => ({ ...auditRecord(at + 1), chain_id: chain })));
      writeFileSync(join(folder, String(from), `${chain}.jsonl`), jsonLines(records));
      return records.map(({ sequence, hash }) => ({ chain, profile: 'aat-ref-1', length: sequence, head: hash }));
    });
    // The chains take turns, so that the anchors of one are not neighbours in the log.
    const json = range(anchors, (at) => heads.map((all) => all[RECORDS - anchors + at])).flat();
    await until(async () => (await call(`${log.url}/v1/anchors`, { token, json })).status === 200);
  }
  return folder;
}

async function startWithPolicy() {
  const stack = await Stack.start({ witnessed: true });
  const policy = join(scratch(), 'policy');
  writeFileSync(policy, stack.policy);
  const command = (name, tenant, ...args) => peakOf([name, ...args, '--policy', policy, '--tenant', tenant]);
  return { stack, command };
}

export async function* auditCost(run) {
  const { stack, command } = await startWithPolicy();
  const [file, length, chains] = [join(scratch(), 'chain.jsonl'), run.scaled(500_000), run.scaled(20_000)];
  await writeChain(file, length, stack.log);
  const measures = [() => timed(length, () => command('verify', 'acme', file, '--chain', 'ach_1'))];
  for (const [tenant, anchors] of Object.entries({ once: 1, each: RECORDS })) {
    const folder = await writeTenant(stack.log, tenant, chains, anchors);
    measures.push(() => timed(chains, () => command('audit', tenant, folder)));
  }
  const [verified, ...audited] = await inTurns(
    run.rounds,
    measures.map((measure) => atRest(measure, run)),
  );
  const [once, each] = audited.map((rates) => rates.map((rate) => median(verified) / rate));
  const row = { baseline: 60, unit: '', atMost: 1 };
  const count = chains.toLocaleString('en-US');
  yield { ...row, work: `A five-record chain in an \`audit\` of ${count}, in records of \`verify\``, ours: once };
  yield { ...row, work: 'The same with an anchor for each record', ours: each };
  await stack.stop();
}

export async function* auditMemory(run) {
  const { stack, command } = await startWithPolicy();
  const chains = run.chains ?? run.scaled(100_000);
  const [folder, bundle] = [await writeTenant(stack.log, 'many', chains, 1), join(scratch(), 'bundle')];
  const row = { baseline: 300, unit: ' MB', atMost: 1 };
  const count = chains.toLocaleString('en-US');
  yield {
    ...row,
    work: `Peak memory of an \`audit\` of ${count} chains`,
    ours: await command('audit', 'many', folder),
  };
  yield { ...row, work: 'That of their `bundle`', ours: await command('bundle', 'many', '--out', bundle) };
  for (const path of [folder, bundle]) rmSync(path, { recursive: true });
  await stack.stop();
}
