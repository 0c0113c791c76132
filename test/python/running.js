// Runs this folder's Python files, which use `unittest`, against a gateway that a tap file has started.
import { run } from '../support/commands.js';

/** The python of a virtualenv that has requirements.txt and the package installed. */
export const PYTHON = process.env.ANCHORLOG_TEST_PYTHON;
export const NO_PYTHON = !PYTHON && 'needs ANCHORLOG_TEST_PYTHON';

/** Keeps the frameworks from sending traces anywhere, and Python from writing into the repository. */
export const QUIET = {
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGSMITH_TRACING_V2: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  PYTHONDONTWRITEBYTECODE: '1',
};

export const optionsFor = (gateway) => ({
  cwd: import.meta.dirname,
  env: { ...QUIET, ...gateway.env, CHAIN_FILE: gateway.file },
});

/** Runs modules or classes of tests, and reports each test as an assertion. A socket that is left open fails it. */
export async function runCases(t, gateway, ...names) {
  const args = ['-W', 'always::ResourceWarning', '-m', 'unittest', '--verbose', ...names];
  const { code, stderr } = await run(PYTHON, args, optionsFor(gateway));
  for (const [, name] of stderr.matchAll(/^test_(\w+) .* ok$/gm)) t.pass(name.replaceAll('_', ' '));
  t.equal(code, 0, names.join(', '), { stderr });
  t.match(stderr, /^Ran [1-9]\d* tests? in .*\n\nOK$/m, 'none was skipped');
  t.notMatch(stderr, /Warning|Traceback/);
}
