// Every server here is on loopback, which `<-loopback>` sends through the proxy like any other host.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import t from 'tap';
import { standInBucket, whenCopied } from '../support/bucket.js';
import { ANCHORLOG, anchorlog, launch, output, ROOT, run, scratch, until, whenListening } from '../support/commands.js';
import { event, member } from '../support/hosted.js';
import { makeLog, policyText, startWitness, whenReady } from '../support/servers.js';

/** A proxy that notes each request in `seen`, and reaches only loopback. Set `refusal` to a status to make no tunnel. */
async function startProxy(t) {
  const [proxy, sockets] = [{ seen: [] }, new Set()];
  const note = ({ method, url, headers }) => {
    proxy.seen.push(`${method} ${url}`);
    proxy.authorization = headers['proxy-authorization'];
  };
  const server = createServer((incoming, response) => {
    note(incoming);
    const { port, pathname, search } = new URL(incoming.url);
    const { method, headers } = incoming;
    const outgoing = request({ host: '127.0.0.1', port, path: pathname + search, method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });
  server.on('connection', (socket) => sockets.add(socket));
  server.on('connect', (incoming, socket) => {
    note(incoming);
    socket.on('error', () => {});
    if (proxy.refusal) return socket.end(`HTTP/1.1 ${proxy.refusal} No\r\nContent-Length: 0\r\n\r\n`);
    const target = connect(Number(incoming.url.split(':').at(-1)), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(target).pipe(socket);
    });
    sockets.add(target.on('error', () => socket.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => (server.close(), sockets.forEach((socket) => socket.destroy())));
  return Object.assign(proxy, { port: server.address().port });
}

const proxy = await startProxy(t);
// The proxy has another name than the servers, so that a certificate is not accepted for the wrong one of the two.
const PROXY = `http://user:hush@localhost:${proxy.port}`;
const folder = scratch();
const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];
const pems = await generate([{ name: 'commonName', value: 'w' }], { keyType: 'ec', algorithm: 'sha256', extensions });
const tls = { cert_file: join(folder, 'cert.pem'), key_file: join(folder, 'key.pem') };
writeFileSync(tls.cert_file, pems.cert);
writeFileSync(tls.key_file, pems.private);
const env = { NODE_EXTRA_CA_CERTS: tls.cert_file, HTTPS_PROXY: PROXY, http_proxy: PROXY, no_proxy: '<-loopback>' };
Object.assign(env, { https_proxy: '', HTTP_PROXY: '', NO_PROXY: '' });

const bucket = await standInBucket(t);
const made = await makeLog(t, { config: { bucket: bucket.config } });
const witness = await startWitness(t, { logs: [made.vkey], config: { tls } });
const tunnel = `CONNECT 127.0.0.1:${witness.port}`;
writeFileSync(join(made.folder, 'policy'), policyText(made, [witness]));
const log = {
  ...made,
  ...(await whenListening(t, launch(ANCHORLOG, ['serve', made.folder, '--listen', '0'], { env }))),
};
await whenReady(log);
const user = await member(log);
const policy = join(folder, 'policy');
writeFileSync(policy, policyText(log, [witness]));
Object.assign(env, {
  ANCHORLOG_URL: log.url,
  ANCHORLOG_TOKEN: user.token,
  ANCHORLOG_TENANT: 'acme',
  ANCHORLOG_POLICY: policy,
});

async function seenBy(running) {
  proxy.seen = [];
  await output(running());
  return proxy.seen.join('\n');
}

t.test('the log reaches its witness and its bucket through the proxy', async (t) => {
  for (let round = 0; round < 3; round++) t.equal((await user.append('a', event())).status, 200);
  await whenCopied(bucket.url, Number((await user.ask('/checkpoint')).text.split('\n')[1]));
  t.equal(proxy.seen.filter((line) => line === tunnel).length, 1, 'one tunnel serves every round');
  t.match(proxy.seen.join('\n'), /^PUT http:.*\/stand-in\/checkpoint/m);
  t.equal(proxy.authorization, `Basic ${btoa('user:hush')}`);
  await log.stop();
  Object.assign(
    log,
    await whenListening(
      t.parent,
      launch(ANCHORLOG, ['serve', made.folder, '--listen', log.port], { env: { ...env, no_proxy: '' } }),
    ),
  );
  await until(async () => (await user.ask('/readyz')).status === 200);
});

t.test('so do the commands, but never to the control port', async (t) => {
  const command = (...args) => seenBy(() => anchorlog(args, { env }));
  const exported = await command('export', join(folder, 'out'));
  t.match(exported, `GET ${log.url}/v1/chains/a/records`);
  t.match(exported, tunnel);
  t.match(await command('fsck', log.url), `GET ${log.url}/tile/`);
  t.equal(await command('backup', made.folder, '--out', join(folder, 'backup')), '');
});

t.test('loopback, and what NO_PROXY lists, are reached directly', async (t) => {
  for (const no_proxy of ['', '<-loopback>, 127.0.0.1'])
    t.equal(await seenBy(() => anchorlog(['fsck', log.url], { env: { ...env, no_proxy } })), '');
});

t.test("a proxy's refusal is not taken for the server's answer, and its password is not shown", async (t) => {
  proxy.refusal = 404;
  const { code, stderr } = await anchorlog(['fsck', witness.url], { env });
  proxy.refusal = undefined;
  t.match({ code, stderr }, { code: 2, stderr: /the proxy localhost:\d+ made no tunnel: it answered 404/ });
  t.notMatch(stderr, 'hush');
});

t.test('the library uses the proxy, and leaves the requests of its program alone', async (t) => {
  const program = join(folder, 'program.js');
  writeFileSync(
    program,
    `import(${JSON.stringify(join(ROOT, 'dist/src/index.js'))}).then(async ({ RecordsClient }) => {
      const { ANCHORLOG_URL: url, ANCHORLOG_TOKEN: token } = process.env;
      const client = new RecordsClient({ url, token });
      await client.append('long', Array(400).fill(${JSON.stringify(event())}), { wait: 'stored' });
      for await (const chunk of client.read('a')) break;
      await (await fetch(url + '/healthz')).text();
    });`,
  );
  const seen = await seenBy(() => run(program, [], { env }));
  t.match(seen, `POST ${log.url}/v1/chains/long/records`);
  t.notMatch(seen, 'healthz');
});

t.test('the choice of a route', async (t) => {
  const { proxyFor } = await import('../../dist/src/net/proxy-settings.js');
  const route = (url, NO_PROXY, more) =>
    proxyFor(new URL(url), { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY, ...more })?.href;
  for (const [url, direct, proxied] of [
    [
      'https://log.example.test',
      ['*', 'example.test', '.example.test', 'a, *.EXAMPLE.test:443'],
      ['', ',', 'ample.test', 'example.test:80', '10.0.0.0/8'],
    ],
    [
      'https://192.0.2.7:8443',
      ['192.0.2.7', '192.0.2.7:8443', '192.0.2.0/24'],
      ['2.7', '192.0.3.0/24', '192.0.2.0/99', '192.0.3.0/', '::/0'],
    ],
    ['https://[2001:db8::1]', ['2001:db8::1', '[2001:db8::1]:443', '2001:db8::/32'], ['2001:db8::2']],
    ...['localhost', '127.0.0.2', '[::1]'].map((host) => [`https://${host}`, [''], ['<-loopback>']]),
  ]) {
    for (const list of direct) t.equal(route(url, list), undefined, `${url} with "${list}"`);
    for (const list of proxied) t.equal(route(url, list), 'http://proxy.test:3128/', `${url} with "${list}"`);
  }
  t.equal(route('http://a.test', ''), undefined, 'each scheme has its own variable');
  t.equal(route('https://a.test', '', { https_proxy: 'https://lower.test' }), 'https://lower.test/');
  t.throws(
    () => route('https://a.test', '', { HTTPS_PROXY: 'socks5://u:hush@p.test' }),
    /^HTTPS_PROXY is not the URL of an http or https proxy$/,
  );
});
