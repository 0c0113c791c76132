// The guide's year, with the clocks of the servers and of each command moved on by a day every night.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { NEEDS_LOGROTATE } from '../rotation/support.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { DAY, HOUR, shiftedClock } from '../support/clocks.js';
import { launch, until } from '../support/commands.js';
import { blocks, follow, openShell } from '../support/docs.js';
import { startStack } from '../support/servers.js';

await skipFile(t, fullOnly || NEEDS_LOGROTATE);
const NIGHTS = 365;
/** An audit of 180 files takes several seconds, so most nights are left out unless this is 1. */
const AUDIT_EVERY = Number(process.env.ANCHORLOG_AUDIT_EVERY ?? 60);
// The year ends now, so that `date` in the shell agrees with it.
const shiftFor = (night) => (night - NIGHTS) * DAY - HOUR;
const clock = shiftedClock(shiftFor(0));
const stack = await startStack(t, { clock });
const shell = openShell();
const preload = new URL('../support/shift-clock.js', import.meta.url).href;
const variables = { ...stack.env, CLOCK_SHIFT_FILE: clock.file, NODE_OPTIONS: `--import=${preload}` };
await shell(
  Object.entries(variables)
    .map(([name, value]) => `export ${name}='${value}'`)
    .join('\n'),
);
const [, , rotate] = blocks('docs/guides/rotate-and-expire.md', 'sh');

t.test('a year of nightly rotation', (t) => {
  let printed = '';
  let follower;
  return follow(t, shell, 'rotate-and-expire', {
    async '--follow'(_, command) {
      follower = launch('bash', ['-c', `. ./.variables; exec ${command}`], { cwd: shell.cwd });
      t.teardown(() => follower.kill('SIGKILL'));
      for (const stream of [follower.stdout, follower.stderr]) stream.on('data', (chunk) => (printed += chunk));
    },
    '--force': () => undefined,
    async '--allow-tail'(runAudit) {
      for (let night = 1; night <= NIGHTS; night++) {
        clock.shiftTo(shiftFor(night));
        appendFileSync(join(shell.cwd, 'logs/app.log'), `day ${night} started\nday ${night} ended\n`);
        await until(() => printed.includes(`2 records of app.log${night > 1 ? `#${night}` : ''} `), `day ${night}`);
        const { code, stderr } = await shell(rotate);
        if (code !== 0) throw new Error(stderr);
        clock.shiftTo(shiftFor(night) + HOUR / 2);
        if (night % AUDIT_EVERY === 0 || [181, 182, NIGHTS].includes(night)) await runAudit();
      }
      follower.kill();
      t.same(await once(follower, 'close'), [0, null]);
      t.notMatch(printed, /Lost/);
    },
  });
});
