import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { initWitness } from '../../../dist/witness/folder.js';
import { fileOf, refuses } from '../../support/cli.js';
import { anchorlog, output, scratch } from '../../support/commands.js';
import { makeLog } from '../../support/servers.js';

const { vkey } = await makeLog(t);
const [a, b, c] = await Promise.all(['a', 'b', 'c'].map((name) => initWitness(join(scratch(), name), name, 'mirror')));
const policy = (...args) => anchorlog(['policy', ...args, '--offline']);

t.test('a policy is built from nothing', async (t) => {
  const file = join(scratch(), 'policy');
  t.match(await policy('add-log', file, vkey), { code: 0, stderr: /quorum is none/ });
  for (const [name, key] of Object.entries({ a, b, c })) await output(policy('add-witness', file, name, key));
  await output(policy('add-group', file, 'pair', 'any', 'a', 'b'));
  await output(policy('quorum', file, 'any'));
  t.match(await policy('quorum', file, 'all'), { code: 0, stderr: /have a URL cannot meet the quorum/ });
  const groups = 'group pair any a b\ngroup quorum-witnesses all c pair\nquorum quorum-witnesses\n';
  t.equal(readFileSync(file, 'utf8'), `log ${vkey}\nwitness a ${a}\nwitness b ${b}\nwitness c ${c}\n${groups}`);
  t.match(await output(policy('show', file)), /^group +pair +1 of a, b$/m);
});

t.test('comments and line ends are kept', async (t) => {
  const text = `# Ours.\r\nlog ${vkey}\r\n\r\n# Über wen?\r\nwitness a ${a}\r\n# Agreed in May.\r\nquorum a\r\n`;
  const file = fileOf(text);
  await output(policy('add-witness', file, 'b', b, 'https://b.example.org'));
  t.equal(readFileSync(file, 'utf8'), text.replace('# Agreed', `witness b ${b} https://b.example.org\r\n# Agreed`));
  await output(policy('remove', file, 'b'));
  t.equal(readFileSync(file, 'utf8'), text);
});

t.test('nothing is saved on an error', async (t) => {
  const text = `log ${vkey}\nwitness a ${a}\nquorum a\n`;
  const file = fileOf(text);
  for (const [cause, command, ...args] of [
    [/not changed/, 'add-witness', 'a', b],
    [/not changed/, 'add-witness', 'b', a],
    [/not changed/, 'add-witness', 'b', 'rubbish'],
    [/one word/, 'add-witness', 'b\nquorum none', b],
    [/not an http/, 'add-witness', 'b', b, 'b.example.org'],
    [/not changed/, 'quorum', '2'],
    [/nobody/, 'quorum', 'nobody'],
    [/part of the quorum/, 'remove', 'a'],
    [/no witness or group/, 'remove', 'nobody'],
  ]) {
    refuses(t, await policy(command, file, ...args), cause);
    t.equal(readFileSync(file, 'utf8'), text);
  }
});
