// Checks the files of deploy/ with their runtimes' own validators, none of which needs the runtime.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { folderOf } from '../support/cli.js';
import { ROOT, run } from '../support/commands.js';

const TOOLS = process.env.ANCHORLOG_TEST_DEPLOY;
await skipFile(t, { skip: fullOnly.skip || (!TOOLS && 'set ANCHORLOG_TEST_DEPLOY to the folder of the validators') });

const filesIn = (folder) => readdirSync(join(ROOT, 'deploy', folder)).map((name) => join(folder, name));
const tool = (name, args, input) => run(join(TOOLS, name), args, { input });

/** The files, their validator, and a mistake that it must notice. */
const CHECKS = [
  [['Dockerfile'], (path) => tool('dockerfile', [], readFileSync(path)), ['--from=', '--form=']],
  [['compose.yaml'], (path) => tool('docker-compose', ['-f', path, 'config', '--quiet']), ['read_only', 'readonly']],
  [filesIn('kubernetes'), (path) => tool('kubernetes-validate', ['--strict', path]), ['runAsUser', 'runAsUsers']],
  [filesIn('systemd'), (path) => run('systemd-analyze', ['verify', path]), ['ProtectHome', 'ProtectHomes']],
];

// Some of them exit 0 after a warning.
const isClean = ({ code, stdout, stderr }) => code === 0 && stderr === '' && !/^(WARN|ERROR)/m.test(stdout);

for (const [files, validate, mistake] of CHECKS) {
  for (const file of files) {
    t.test(file, async (t) => {
      const [path, name] = [join(ROOT, 'deploy', file), basename(file)];
      const result = await validate(path);
      t.ok(isClean(result), 'it is valid', result);
      const spoilt = folderOf({ [name]: readFileSync(path, 'utf8').replace(...mistake) });
      t.notOk(isClean(await validate(join(spoilt, name))), 'a mistake would be found');
    });
  }
}
