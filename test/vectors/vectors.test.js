import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import t from 'tap';
import { checkCase } from '../../vectors/make/checks.js';
import { NONCE } from '../../vectors/make/log.js';
import { READERS } from '../../vectors/make/readers.js';
import { hex, keyHolder } from '../proofs/signing.js';
import { linkAat, linkNhe } from '../support/chains.js';
import { anchorlog, output, ROOT, run, scratch } from '../support/commands.js';
import { hashLeaf } from '../support/merkle.js';

const VECTORS = join(ROOT, 'vectors');
const read = (name, folder = VECTORS) => readFileSync(join(folder, name));
const casesOf = (kind) => JSON.parse(read(`formats/${kind}.json`)).cases;
const recordsIn = (text) =>
  String(text)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

const dataFiles = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => !/\.(js|md)$|^descriptions/.test(name) && statSync(join(folder, name)).isFile())
    .sort();

t.test('the script makes exactly the committed files', async (t) => {
  const made = scratch();
  await output(run(join(VECTORS, 'make.js'), [made]));
  t.same(dataFiles(made), dataFiles(VECTORS));
  for (const name of dataFiles(made)) t.ok(read(name, made).equals(read(name)), name);
});

t.test('each case holds as it is published, and its opposite does not', async (t) => {
  for (const kind of Object.keys(READERS)) {
    const cases = casesOf(kind);
    t.same([...new Set(cases.map(({ valid }) => valid))], [true, false], `${kind} has both`);
    for (const one of cases) await t.resolves(checkCase(kind, one), `${kind}: ${one.name}`);
    const [good, bad] = [cases[0], cases.at(-1)];
    await t.rejects(checkCase(kind, { ...good, valid: false }), /disagrees/);
    await t.rejects(checkCase(kind, { ...bad, valid: true }), /disagrees/);
    await t.rejects(checkCase(kind, { ...good, output: { [Object.keys(good.output)[0]]: 'other' } }), /disagrees/);
  }
});

t.test("the tests' own builders make the same hashes and signatures", async (t) => {
  const [records, entries] = [recordsIn(read('attacks/original.jsonl')), recordsIn(casesOf('nhe-1')[0].input.text)];
  t.same(linkAat(records), records);
  t.same(linkNhe(entries), entries);
  const [first, second] = casesOf('anchor');
  t.equal(second.output.anchor.previous, hex(hashLeaf(Buffer.from(first.input.leaf, 'hex'))));

  const [log, witness] = ['log', 'witness'].map((name) => keyHolder(`vectors.example/${name}`));
  t.equal(String(read('policy')), `log ${log.logVkey}\nwitness w ${witness.witnessVkey}\nquorum w\n`);
  const [{ input, output }] = casesOf('cosignature');
  const text = input.checkpoint.replace(/\n\n.*/s, '\n');
  t.equal(input.checkpoint, `${text}\n${log.sign(text)}${witness.cosign(text, output.cosigners.w)}`);
});

t.test('each attack gets its report from the command, with the policy and the bundle', async (t) => {
  const verify = async (name, chain) => {
    const trust = [
      '--policy',
      'policy',
      '--bundle',
      'acme.bundle',
      '--nonce',
      NONCE,
      '--tenant',
      'acme',
      '--chain',
      chain,
    ];
    const { code, stdout } = await anchorlog(['verify', `attacks/${name}.jsonl`, ...trust, '--json'], { cwd: VECTORS });
    return { code, ...JSON.parse(stdout) };
  };
  t.has(await verify('original', 'ach_1'), { code: 0, verdict: 'verified', covered: 6 });

  const attacks = readdirSync(join(VECTORS, 'attacks')).filter((name) => name.endsWith('.json'));
  t.equal(attacks.length, 8);
  for (const name of attacks) {
    const { report } = JSON.parse(read(`attacks/${name}`));
    const actual = await verify(basename(name, '.json'), report.chain);
    t.hasStrict(actual, { ...report, code: name.startsWith('7-omit') ? 0 : 1 }, name);
    t.match(actual.not_checked.join('\n'), /omitted before logging/);
  }
});
