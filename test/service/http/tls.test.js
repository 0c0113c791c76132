import { createPrivateKey, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { generate } from 'selfsigned';
import t from 'tap';
import { httpTransport } from '../../../dist/src/log/publish/transport.js';
import { readTlsIdentity } from '../../../dist/src/service/http/tls.js';
import { refuses } from '../../support/cli.js';
import { ANCHORLOG, anchorlog, launch, output, scratch, until, whenListening } from '../../support/commands.js';
import { editJson, makeLog, policyText, startWitness } from '../../support/servers.js';

const make = (name, options) =>
  generate([{ name: 'commonName', value: name }], { keyType: 'ec', algorithm: 'sha256', ...options });
const ca = await make('CA', { extensions: [{ name: 'basicConstraints', cA: true }] });
const issue = (name) =>
  make(name, {
    ca: { key: ca.private, cert: ca.cert },
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
  });
const [first, second] = [await issue('first'), await issue('second')];

const RELATIVE = { cert_file: 'cert.pem', key_file: 'key.pem' };
function save(folder, cert, key) {
  writeFileSync(join(folder, 'cert.pem'), cert);
  writeFileSync(join(folder, 'key.pem'), key);
  return { cert_file: join(folder, 'cert.pem'), key_file: join(folder, 'key.pem') };
}

t.test('both servers speak TLS under a private CA, and take a new certificate on SIGHUP', async (t) => {
  const env = { NODE_EXTRA_CA_CERTS: save(scratch(), ca.cert, '').cert_file };
  const made = await makeLog(t, { config: { tls: RELATIVE } });
  save(made.folder, first.cert, first.private);
  const tls = save(scratch(), first.cert, first.private);
  const witness = await startWitness(t, { logs: [made.vkey], config: { tls } });
  t.match(witness.url, /^https:/);
  const stop = new AbortController();
  t.teardown(() => stop.abort());
  const untrusting = httpTransport(new URL(witness.url), 30_000, stop.signal);
  await t.rejects(untrusting('add-checkpoint', Buffer.of()), /NODE_EXTRA_CA_CERTS/);

  const policy = join(made.folder, 'policy');
  writeFileSync(policy, policyText(made, [witness]));
  const log = await whenListening(t, launch(ANCHORLOG, ['serve', made.folder, '--listen', '0'], { env }));
  const says = (pattern) => until(() => log.logs.some(({ msg }) => pattern.test(msg)), pattern);
  await says(/witness is cosigning/);
  t.match(await output(anchorlog(['fsck', log.url, '--policy', policy], { env })), /sound/);

  async function served() {
    const socket = connect({ host: '127.0.0.1', port: log.port, ca: ca.cert });
    await once(socket, 'secureConnect');
    const { subject } = socket.getPeerX509Certificate();
    socket.destroy();
    return subject;
  }
  save(made.folder, second.cert, first.private);
  process.kill(log.pid, 'SIGHUP');
  await says(/keeping the old TLS certificate: .*key\.pem is not the key/);
  t.equal(await served(), 'CN=first');
  save(made.folder, second.cert, second.private);
  process.kill(log.pid, 'SIGHUP');
  await says(/reloaded/);
  t.equal(await served(), 'CN=second');
  t.equal((await log.stop()).code, 0);

  editJson(join(made.folder, 'config.json'), { tls: { ...RELATIVE, key_file: 'lost.pem' } });
  refuses(t, await anchorlog(['serve', made.folder, '--listen', '0']), /cannot read .*lost\.pem/);
});

t.test('a bad certificate or key is named', async (t) => {
  const folder = scratch();
  const read = (cert, key) => readTlsIdentity(folder, save(folder, cert, key));
  const locked = { type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'secret' };
  await t.rejects(read(first.private, first.cert), /cert\.pem is not a PEM certificate/);
  await t.rejects(read(first.cert, createPrivateKey(first.private).export(locked)), /key\.pem .* without a passphrase/);
  await t.rejects(read(`${ca.cert}\n${first.cert}`, first.private), /not the key of the first certificate/);
  await t.rejects(read(new X509Certificate(first.cert).raw, first.private), /cert\.pem cannot be used for TLS/);
  const asWindowsSaves = (text) => `\ufeff${text.replace(/\r?\n/g, '\r\n')}`;
  await t.resolves(read(asWindowsSaves(first.cert), asWindowsSaves(first.private)));
});
