import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { launch, ROOT, until } from '../support/commands.js';
import { blocks, follow, lacking, readersShell } from '../support/docs.js';
import { NO_POSTGRES, startPostgres } from '../support/postgres.js';
import { mockServer } from '../support/servers.js';

await skipFile(t, fullOnly);

const shell = await readersShell(t);
const blocksOf = (guide, language) => blocks(`docs/guides/${guide}.md`, language);

/** Starts a command that runs until it is stopped. Gives the process, and a function for its output so far. */
function start(t, command) {
  const child = launch('bash', ['-c', `. ./.variables; exec ${command}`], { cwd: shell.cwd });
  t.teardown(() => child.kill('SIGKILL'));
  let printed = '';
  child.stdout.on('data', (chunk) => (printed += chunk));
  return { child, printed: () => printed };
}

async function verifies(t, file, chain) {
  t.match(await shell(`anchorlog verify ${file} --chain ${chain}`), { code: 0, stdout: /^verified\n/ });
}

t.test('anchor a file', (t) =>
  follow(t, shell, 'anchor-a-file', {
    async '--follow'(_, command) {
      appendFileSync(join(shell.cwd, 'app.log'), 'job started again\n');
      const { child, printed } = start(t, command);
      await until(() => printed().includes('3 records'), 'the new line to be anchored');
      child.kill();
      t.same(await once(child, 'close'), [0, null]);
    },
    async curl(runBlock, script) {
      const skip = lacking('curl', 'jq');
      if (skip) return t.pass('from a shell', { skip });
      await runBlock();
      await verifies(t, 'vectors/sample.jsonl', 'ach_sample');
      const replica = script.replace(
        'tail -n 1 vectors/sample.jsonl',
        `echo '{"sequence": 13, "hash": "${'ab'.repeat(64)}"}'`,
      );
      t.match(await shell(`mkdir replica; cd replica\n${replica}`), { stderr: /409/ }, 'a second replica is refused');
      await verifies(t, 'vectors/sample.jsonl', 'ach_sample');
    },
  }),
);

t.test('anchor a file from Python', { skip: lacking('python3') }, async (t) => {
  const calls = String.raw`
latest = None
for event in ["job started", "a\nb\nc\nd\njob ended"]:
    with open("jobs.log", "a") as file:
        file.write(event + "\n")
    latest = anchor("dev", "jobs", "jobs.log", latest)
print(latest["length"])`;
  t.same(await shell('python3 -', blocksOf('anchor-a-file', 'python')[0] + calls), {
    code: 0,
    stdout: '6\n',
    stderr: '',
  });
  await verifies(t, 'jobs.log', 'jobs');
});

t.test('anchor JSON records or a table', { skip: NO_POSTGRES }, async (t) => {
  const postgres = await startPostgres(t);
  await shell(`export DATABASE=${postgres.url} PATH=${process.env.ANCHORLOG_TEST_POSTGRES}:$PATH`);
  await follow(t, shell, 'anchor-json');
  const verdict = async (sql) => {
    await postgres.sql(sql);
    return (await shell('sh export-audit | anchorlog verify - --chain audit')).stdout.split('\n')[0];
  };
  t.equal(await verdict("UPDATE audit SET action = 'refund' WHERE id = 2"), 'verified');

  // A row is added while one with a lower id is still uncommitted.
  const slow = postgres.sql("BEGIN; INSERT INTO audit (action) VALUES ('slow'); SELECT pg_sleep(3); COMMIT");
  await until(async () => (await postgres.sql('SELECT last_value FROM audit_id_seq')) === '4');
  await postgres.sql("INSERT INTO audit (action) VALUES ('quick')");
  t.match(await shell('sh export-audit | anchorlog anchor - --chain audit'), { stdout: /^Anchored 5 records/ });
  await slow;
  t.equal(await verdict('DELETE FROM audit WHERE id = 5'), 'failed: truncated');
  t.equal(await verdict('DELETE FROM audit WHERE id = 1'), 'failed: replaced');
});

t.test('record an agent', async (t) => {
  const program = blocksOf('record-an-agent', 'js').join('\n');
  // Each line that prints says in a comment what.
  const said = Array.from(program.matchAll(/console\.log.*; \/\/ (.*)$/gm), ([, line]) => `${line}\n`);
  t.ok(said.length > 0);
  t.same(await shell('node --input-type=module', program), { code: 0, stdout: said.join(''), stderr: '' });
  await follow(t, shell, 'record-an-agent');
});

t.test('record MCP calls', async (t) => {
  const local = (text) => text.replaceAll('/var/audit/', '');
  const [client, config] = blocksOf('record-mcp-calls', 'json');
  const { command, args } = JSON.parse(local(client));
  writeFileSync(join(shell.cwd, 'tools.json'), config);
  const server = `"${join(ROOT, 'test/support/mcp-server.js')}" received`;
  const { child, printed } = start(t, [command, ...args].join(' ').replace('server.js', server));
  const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'pay', arguments: { to: 'ann' } } };
  child.stdin.write(`${JSON.stringify(call)}\n`);
  await until(() => printed().includes('pay ann'), "the tool's result");
  child.stdin.end();
  await once(child, 'close');
  await follow(t, shell, 'record-mcp-calls', {
    '/var/audit/': (runBlock, script) => runBlock(local(script)),
    async '--url'(_, script) {
      const upstream = await mockServer(t, (_, response) => response.end('{"id":1,"result":{}}'));
      const proxy = start(t, script.replace(/https:\S+/, `${upstream} --listen 127.0.0.1:0`));
      const url = await until(() => proxy.printed().trim(), 'the URL');
      await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(call) });
      proxy.child.kill();
      await once(proxy.child, 'close');
      await verifies(t, 'crm-tools.jsonl', 'crm-tools');
    },
  });
});

t.test('sign records', (t) => follow(t, shell, 'sign-records'));

// This comes last, since it changes the terminal's tenant.
t.test('host records', (t) => follow(t, shell, 'host-records'));
