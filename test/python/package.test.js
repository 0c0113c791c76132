import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import t from 'tap';
import { startGateway } from '../gateway/running.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { launch, output, ROOT, run, until } from '../support/commands.js';
import { startStack } from '../support/servers.js';
import { NO_PYTHON, optionsFor, PYTHON, runCases } from './running.js';

await skipFile(t, fullOnly || { skip: NO_PYTHON });

const stack = await startStack(t);
const config = { tools: { ruled: { consequence: 'transfer', resource_argument: 'to', requires_approval: true } } };
const gateway = await startGateway(t, stack, { config });

t.test('the installed package is the one in this repository, and needs nothing else', async (t) => {
  const script = `
import anchorlog, importlib.metadata as m, json
print(json.dumps([anchorlog.__path__[0], m.version("anchorlog"), m.requires("anchorlog")]))`;
  const [installed, version, requires] = JSON.parse(await output(run(PYTHON, ['-c', script], optionsFor(gateway))));
  const contents = (folder) =>
    readdirSync(folder)
      .filter((name) => name !== '__pycache__')
      .map((name) => [name, readFileSync(join(folder, name), 'utf8')]);
  t.strictSame(contents(installed), contents(join(ROOT, 'src/python/anchorlog')), 'else run pip install ./src/python');
  t.equal(version, JSON.parse(readFileSync(join(ROOT, 'package.json'))).version);
  t.equal(requires, null);
});

t.test('each kind of function', (t) => runCases(t, gateway, 'kinds'));
t.test('without a gateway that works', (t) => runCases(t, gateway, 'failures'));
t.test('arguments and approvals', (t) => runCases(t, gateway, 'arguments'));
t.test('functions with the same name', (t) => runCases(t, gateway, 'names'));
t.test('the OpenAI Agents SDK and LangGraph', (t) => runCases(t, gateway, 'frameworks.Recorded'));

t.test('kill -9 leaves an interrupted action, though a forked child lives on', async (t) => {
  const script = `
import anchorlog, os, time

@anchorlog.guard
def killed():
    if os.fork() == 0:
        print(os.getpid(), flush=True)
    time.sleep(600)

killed()`;
  const caller = launch(PYTHON, ['-c', script], optionsFor(gateway));
  const [child] = await once(createInterface(caller.stdout), 'line');
  t.teardown(() => process.kill(Number(child), 'SIGKILL'));
  caller.kill('SIGKILL');
  const outcome = await until(() =>
    gateway.records().find(({ action, event_type }) => action?.tool === 'killed' && event_type !== 'action.requested'),
  );
  t.match(outcome, { event_type: 'action.failed', outcome: { reason: 'interrupted', effect: 'unknown' } });
});

t.test('the chain verifies', async (t) => {
  t.equal((await gateway.stop()).code, 0);
  t.equal(await gateway.verdict(), 0);
});

t.test('with the log killed', async (t) => {
  const gateway = await startGateway(t, stack, { config: { receipt_timeout_seconds: 0.3 } });
  await stack.log.stop('SIGKILL');
  await runCases(t, gateway, 'outage', 'frameworks.LogKilled');
});
