import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { NO_PYTHON, PYTHON, QUIET } from '../python/running.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { launch, ROOT, until } from '../support/commands.js';
import { blocks, follow, readersShell } from '../support/docs.js';

await skipFile(t, fullOnly || { skip: NO_PYTHON });

t.test('record Python', async (t) => {
  const shell = await readersShell(t);
  const examples = blocks('docs/guides/record-python.md', 'python');
  for (const example of examples) t.ok(example.trimEnd().split('\n').length <= 10, 'ten lines or fewer');
  const [plain, agent, graph, approval] = examples;
  const scripted = (program) => `${program}\nimport asyncio\nfrom scripted import *\ncall = ("refund", {"cents": 7})\n`;
  const programs = [
    plain,
    `${scripted(agent)}print(*asyncio.run(run_agent(agent, call)))  # sent 7`,
    `${scripted(graph)}print(*answers_in(graph_of(tools, call).invoke(QUESTION)))  # sent 7`,
    approval,
  ];
  const settings = Object.entries({ ...QUIET, PYTHONPATH: join(ROOT, 'test/python') }).map((pair) => pair.join('='));
  await follow(t, shell, 'record-python', {
    // The virtualenv already has the package.
    'pip install': (_, command) => t.ok(existsSync(join(ROOT, command.trim().split(' ').at(-1), 'pyproject.toml'))),
    async 'anchorlog gateway'(_, command) {
      const script = `. ./.variables; exec ${command.trim()} --listen 127.0.0.1:0`;
      const child = launch('bash', ['-c', script], { cwd: shell.cwd });
      t.teardown(() => child.kill('SIGKILL'));
      let printed = '';
      child.stdout.on('data', (chunk) => (printed += chunk));
      await until(() => /TOKEN=\w+\n/.test(printed), "the gateway's settings");
      for (const program of programs) {
        const said = Array.from(program.matchAll(/print\(.* {2}# (.*)$/gm), ([, line]) => `${line}\n`);
        const ran = await shell(`(${printed} env '${settings.join("' '")}' '${PYTHON}' -)`, program);
        t.same(ran, { code: 0, stdout: said.join(''), stderr: '' });
      }
      child.kill();
      await once(child, 'close');
      const completed = readFileSync(join(shell.cwd, 'agent.jsonl'), 'utf8').match(/"action\.completed"/g);
      t.equal(completed.length, programs.length);
    },
  });
});
