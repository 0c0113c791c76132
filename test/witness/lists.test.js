import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parseLogList } from '../../dist/witness/lists/format.js';
import { checkpointText, hex, keyHolder, sha256 } from '../proofs/signing.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog, output, until, witnessCommand } from '../support/commands.js';
import { mlDsaHolder } from '../support/ml-dsa.js';
import { call, editJson, makeLog, mockServer, startWitness } from '../support/servers.js';

const entry = (holder, origin) =>
  `vkey ${holder.logVkey}\n${origin ? `origin ${origin}\n` : ''}qpd 24\ncontact a (at) b\n`;
const [one, two, thief] = ['one', 'two', 'thief'].map((name) => keyHolder(name));

async function offer({ url }, holder, origin = holder.name) {
  const text = checkpointText(origin, 0, sha256(''));
  const { status, text: answer } = await call(`${url}/add-checkpoint`, {
    body: `old 0\n\n${text}\n${holder.sign(text)}`,
  });
  return status === 200 ? answer.split(' ')[1] : status;
}

t.test('a list is read as people save it, and a fault is named by its line', async (t) => {
  const text = `# a comment\nlogs/v0\n\n${entry(one)}${entry(two, 'an origin')}`;
  const origins = (list) => parseLogList(list).map(({ origin, vkey }) => [origin, vkey]);
  const wanted = [
    ['one', one.logVkey],
    ['an origin', two.logVkey],
  ];
  t.strictSame(origins(text), wanted);
  t.strictSame(origins(`\ufeff${text.replaceAll('\n', ' \r\n\t')}`), wanted);
  t.strictSame(origins('logs/v0'), []);
  t.throws(() => origins('<html>'), /starts with the line "logs\/v0"/);
  t.throws(() => origins(text.replace('qpd 24', 'qpd 024')), /"qpd" at line 5/);
  t.throws(() => origins(text.replace('qpd 24\n', '')), /needs "qpd" and its value at line 5/);
  t.throws(() => origins(text.slice(0, text.lastIndexOf('contact'))), /needs "contact" and its value at its end/);
});

t.test('a witness follows a list while it serves, and the list never changes a known log', async (t) => {
  let [list, fetches] = [`logs/v0\n${entry(one)}vkey bad\nqpd 1\ncontact x\n`, 0];
  const url = await mockServer(t, (_, response) => (fetches++, response.writeHead(list ? 200 : 500).end(list)));
  const config = { list_refresh_seconds: 0.05, public_url: 'https://w.example.org/', about: '<b>Run by us</b>' };
  const witness = await startWitness(t, { mode: 'checkpoint', config });
  const refreshed = async (next) => {
    const from = fetches;
    list = next;
    await until(() => fetches >= from + 2, 'a refresh');
  };
  t.equal(await offer(witness, one), 404);
  const added = await witnessCommand(['add-list', witness.folder, `${url}/list`]);
  t.match(added, { code: 0, stdout: /^Following 1 new log/, stderr: /line 5 is passed over/ });
  t.equal(await offer(witness, one), 'w.example.org');

  await refreshed(`logs/v0\n${entry(thief, 'one')}${entry(two, 'another origin')}`);
  t.strictSame(
    [await offer(witness, thief, 'one'), await offer(witness, two, 'another origin')],
    [403, 'w.example.org'],
  );
  for (const broken of ['', 'logs/v0\n', 'rubbish']) await refreshed(broken);
  t.equal(await offer(witness, one), 'w.example.org', 'no list removes a log');

  const file = join(witness.folder, 'logs', `${hex(sha256('one'))}.json`);
  renameSync(file, `${file}.stopped`);
  await refreshed(`logs/v0\n${entry(thief, 'one')}`);
  t.equal(await offer(witness, thief, 'one'), 404, 'nor brings back one that was stopped');

  await output(witnessCommand(['add-list', witness.folder, fileOf('logs/v0')]));
  const about = await call(`${witness.url}/about`);
  t.match(about.headers.get('Content-Type'), /^text\/plain/);
  for (const part of [
    witness.vkey,
    'https://w.example.org/add-checkpoint',
    `${url}/list`,
    'every 0.05 seconds',
    config.about,
  ])
    t.ok(about.text.includes(part), part);
  t.notMatch(about.text, 'anchorlog-test', 'no path of the machine');
  t.has(await witness.stop(), { code: 0 });
});

t.test('what cannot be followed safely is refused, and not remembered', async (t) => {
  const [mirror, witness] = await Promise.all([startWitness(t), startWitness(t, { mode: 'checkpoint' })]);
  const add = (source, { folder } = witness) => witnessCommand(['add-list', folder, source]);
  refuses(t, await add(fileOf('logs/v0'), mirror), /--mode checkpoint/);
  refuses(t, await add('http://lists.invalid/list'), /must be https/);
  refuses(t, await add('https://user:secret@lists.invalid/list'), /no password/);
  refuses(t, await add(await mockServer(t, (_, response) => response.writeHead(302, { Location: '/b' }).end())), /302/);
  refuses(t, await add(await mockServer(t, (_, response) => response.end(Buffer.alloc(33 << 20)))), /too large/);
  refuses(t, await add(fileOf(`logs/v0\n${entry(one)}qpd 1`)), /line 5/);
  t.strictSame(readdirSync(join(witness.folder, 'logs')), []);
  t.notOk(readdirSync(witness.folder).includes('lists'));
});

t.test("a log's own entry is one that a witness can follow", async (t) => {
  const log = await makeLog(t);
  const print = (contact = 'ops@example.com') => anchorlog(['list-entry', log.folder, '--contact', contact]);
  refuses(t, await print(), /"qpd"/);
  editJson(join(log.folder, 'config.json'), { witnesses: { a: { qpd: 48 }, b: { qpd: 1440 } } });
  refuses(t, await print('a\nvkey b'), /one line/);
  const printed = await output(print());
  t.equal(printed, `vkey ${log.vkey}\nqpd 1440\ncontact ops@example.com`);
  t.has(parseLogList(`logs/v0\n${printed}`)[0], { origin: log.origin });
});

t.test('a log may sign with ML-DSA-44, which does not cover extension lines', async (t) => {
  const pq = mlDsaHolder('pq');
  const witness = await startWitness(t, { mode: 'checkpoint', logs: [pq.witnessVkey] });
  const text = checkpointText('pq', 0, sha256(''));
  const status = async (signed, sent = signed) =>
    (await call(`${witness.url}/add-checkpoint`, { body: `old 0\n\n${sent}\n${pq.cosign(signed, 0)}` })).status;
  t.equal(await status(text, `${text}an extension\n`), 403);
  t.equal(await status(checkpointText('pq', 1, sha256('')), text), 403);
  t.equal(await status(text), 200);
});
