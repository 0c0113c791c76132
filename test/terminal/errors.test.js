import t from 'tap';
import { anchorlog, witnessCommand } from '../support/commands.js';

const TOKEN = `alog1_${'s3cr3t'.repeat(7)}x`;
const OTHER = 'a-s3cr3t-of-another-form';
const LOG = ['--log', 'http://127.0.0.1:1'];

t.test('a token that is typed in the wrong place is not repeated', async (t) => {
  for (const [args, said] of [
    [['chains', `--token=${OTHER}-too`], /unknown option '--token=…'/],
    [['chains', `-t${OTHER}-too`], /unknown option '-t…'/],
    [['chains', ...LOG, '--token-file', TOKEN], /cannot read a file whose name looks like a secret/],
    [['chains', ...LOG, '--token-file', OTHER], /cannot read \[token\]/],
    [['verify', 'x', '--timeout', TOKEN], /argument '\[token\]' is invalid/],
    [[TOKEN], /unknown command '\[token\]'/],
  ]) {
    const { code, stdout, stderr } = await anchorlog([...args, '--json'], { env: { ANCHORLOG_TOKEN: OTHER } });
    t.equal(code, 2);
    for (const text of [stderr, JSON.parse(stdout).error]) t.match(text, said);
    t.notMatch(stdout + stderr, 's3cr3t');
  }
});

t.test('control codes in a wrong argument are escaped, and a suggestion keeps its line', async (t) => {
  for (const run of [anchorlog, witnessCommand]) {
    const { stderr } = await run(['completion', 'bash', '--\x1b[2J\nfake']);
    t.equal(stderr, "error: unknown option '--\\u001b[2J\\u000afake'\n");
  }
  t.equal((await anchorlog(['verfy'])).stderr, "error: unknown command 'verfy'\n(Did you mean verify?)\n");
});
