import { join } from 'node:path';
import t from 'tap';
import { aatChain, nheChain } from '../support/chains.js';
import { fileOf } from '../support/cli.js';
import { anchorlog, output, witnessCommand } from '../support/commands.js';
import { event, member } from '../support/hosted.js';
import { api } from '../support/log-harness.js';
import { hashLeaf } from '../support/merkle.js';
import { startStack } from '../support/servers.js';

const stack = await startStack(t);
const writer = await member(stack.log);
const run = (...args) => anchorlog(args, { env: { ...stack.env, ANCHORLOG_TOKEN: writer.token } });
const missing = join(stack.folder, 'missing');

/** The exit code, and the one JSON value that was printed. */
async function json(...args) {
  const { code, stdout } = await run(...args, '--json');
  return { code, ...JSON.parse(stdout) };
}

t.test('an error is one line of JSON, and stays on standard error too', async (t) => {
  for (const [start, cause] of [
    [() => run('verify', missing, '--chain', 'a', '--json'), /missing/],
    [() => run('anchor', fileOf('a\n'), '--follow', '--policy', missing, '--json'), /missing/],
    [() => run('proof', 'verify', missing, '--json'), /missing/],
    [() => run('monitor', '--json', '--read-tokens', missing, '--state', missing), /missing/],
    [() => run('verify', missing, '--nonsense', '--json'), /^unknown option '--nonsense'/],
    [() => run('anchor', '--json'), /^missing required argument/],
    [() => run('anchor', missing, '--every', 'x', '--json'), /^option '--every/],
    [() => run('append', missing, '--json'), /^required option '--chain/],
    [() => run('nonsense', '--json'), /^unknown command/],
    [() => witnessCommand(['fsck', missing, '--json']), /missing/],
    [() => witnessCommand(['evidence', '--json']), /^missing required argument/],
  ]) {
    const { code, stdout, stderr } = await start();
    const { error, ...rest } = JSON.parse(stdout);
    t.same([code, rest, stdout.split('\n').length], [2, {}, 2], error);
    t.match(error, cause);
    t.ok(stderr.includes(error));
  }
});

t.test('no error is printed as JSON unless --json is an option of the call', async (t) => {
  for (const args of [[missing], ['--', '--json'], [missing, '--chain', '--json']]) {
    t.has(await run('anchor', ...args), { code: 2, stdout: '' }, args.join(' '));
  }
  const help = await run('anchor', '--json', '--help');
  t.equal(help.code, 0);
  t.notMatch(help.stdout, '"error"');
});

t.test('a refusal is JSON, with a reason', async (t) => {
  const refused = await json('append', fileOf([event(), event({ event_type: 'unheard.of' })]), '--chain', 'a');
  t.match(refused, { code: 1, reason: 'schema', detail: /unheard\.of/, line: 2, chain: 'a', records: 0 });
  const entries = nheChain(3);
  entries[1].byte_count++;
  t.match(await json('analyze', fileOf(entries)), { code: 1, reason: 'digest-mismatch', detail: String, line: 2 });
  const records = aatChain(2);
  records[1].task_id = 'edited';
  t.match(await json('key', 'list', fileOf(records)), { code: 1, reason: String, detail: String });
});

t.test('proof verify gives the facts of each kind of proof', async (t) => {
  const log = api(stack.log, stack.token);
  const early = (await log.entries(['zero', 'one'])).json;
  await writer.append('orders', [event(), event()]);
  const headOf = (note) => ({ size: Number(note.split('\n')[1]), root: note.split('\n')[2] });
  const [older, from, entry] = [headOf(early.checkpoint), fileOf(early.checkpoint), fileOf('one')];
  const index = early.indexes[1];
  const leaf_hash = hashLeaf(Buffer.from('one')).toString('hex');
  const checkpoint = { origin: 'example.com/log', size: Number, root: /=$/, cosigners: [{ name: 'w', time: Number }] };
  const get = async (...args) => {
    const out = fileOf('');
    await output(run('proof', 'get', ...args, '--out', out));
    return out;
  };
  const verify = (...args) => json('proof', 'verify', ...args);
  const [valid, invalid] = [
    { code: 0, valid: true },
    { code: 1, valid: false, reason: /^(bad-|malformed)/, detail: String },
  ];

  const inclusion = fileOf(early.proof);
  const facts = { kind: 'inclusion', index, leaf_hash, checkpoint: { ...checkpoint, ...older } };
  t.match(await verify(inclusion), { ...valid, ...facts, entry: 'carried', notes: [/not completeness/] });
  t.match(await verify(inclusion, '--entry', entry), { ...valid, ...facts, entry: 'given' });
  t.match(await verify(inclusion, '--entry', fileOf('two')), invalid);

  const consistency = `${await output(run('proof', 'get', '--from', from))}\n`;
  t.match(await verify(fileOf(consistency)), { ...valid, kind: 'consistency', older, checkpoint });
  t.match(await verify(fileOf(consistency.slice(0, -20))), invalid);

  const record = await get('--chain', 'orders', '--record', 1);
  const place = { tenant: 'acme', chain: 'orders', profile: 'aat-ref-1', position: 1 };
  t.match(await verify(record), { ...valid, kind: 'record', ...place, checkpoint, record: event({ sequence: 1 }) });
  t.match(await verify(record, '--chain', 'other'), invalid);

  const receipt = await get('--cose', '--index', index);
  const signed = { kind: 'cose-inclusion', leaf_hash, origin: checkpoint.origin, root: /=$/, unsigned: { index } };
  t.match(await verify(receipt, '--entry', entry, '--trust-log'), { ...valid, ...signed });
  t.match(await verify(receipt, '--entry', entry), { code: 3, valid: false, reason: 'no-quorum', ...signed });
  t.match(await verify(receipt, '--entry', fileOf('two')), invalid);
  const extended = await verify(await get('--cose', '--from', from), '--from', from, '--trust-log');
  t.match(extended, { ...valid, kind: 'cose-consistency', older });
});
