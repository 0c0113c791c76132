import t from 'tap';
import { sized } from '../runner/modes.js';
import { ANCHORLOG, launch, run, until, whenListening, WITNESS } from '../support/commands.js';
import { api } from '../support/log-harness.js';
import { call, startStack, whenReady } from '../support/servers.js';
import { Customer } from './customer.js';

// A limit on the size of files fails a write half way, as a full disk does, and needs only a shell.
const limited = (blocks, ...command) => ['-c', `ulimit -f ${blocks}; exec "$@"`, 'sh', process.execPath, ...command];

const stack = await startStack(t, { config: { publish_wait_seconds: 2 } });
const customer = new Customer(stack);

const PROGRAMS = { log: ANCHORLOG, witness: WITNESS };

for (const name of sized(t, "the witness's disk under load", { short: ['log'], full: Object.keys(PROGRAMS) })) {
  const [server, program] = [stack[name], PROGRAMS[name]];

  t.test(`the ${name} halts when its disk fills under load, and loses nothing`, async (t) => {
    await server.stop();
    const serving = limited(200, program, 'serve', server.folder, '--listen', `127.0.0.1:${server.port}`);
    Object.assign(server, await whenListening(t, launch('sh', serving)));
    await whenReady(stack.log);
    const before = customer.acknowledged.length;
    const halt = await until(async () => {
      await customer.load({ count: 5, padding: 2000 });
      return server.logs.find(({ msg }) => /^halted/.test(msg));
    }, 'the halt');
    t.equal(halt.code, 'write-failed');
    t.ok(customer.acknowledged.length > before, 'it took writes until then');
    t.equal((await call(`${server.url}/readyz`)).status, 503);
    t.equal((await api(stack.log, stack.token).entries([name])).status, name === 'log' ? 503 : 202);
    t.ok((await customer.look(name)) > 0, 'it still serves its checkpoint');
    await server.stop('SIGKILL');

    const checked = await run('sh', limited(0, program, 'fsck', server.folder));
    t.match(
      checked,
      { code: 2, stdout: /^$/, stderr: /cannot be opened: .*too large.*\n$/i },
      'it is not called damage',
    );

    await whenReady(await server.start());
    t.strictSame(await customer.audit(), [], 'with room again, all that was acknowledged is there');
  });
}
