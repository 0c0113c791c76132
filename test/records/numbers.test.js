import { readFileSync } from 'node:fs';
import t from 'tap';
import { RecordsClient } from '../../dist/src/client/index.js';
import { aatChain } from '../support/chains.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog } from '../support/commands.js';
import { event, member } from '../support/hosted.js';
import { startStack } from '../support/servers.js';

const stack = await startStack(t);
const writer = await member(stack.log);
const client = new RecordsClient({ url: stack.log.url, token: writer.token });
const env = { ...stack.env, ANCHORLOG_TOKEN: writer.token };
const append = (text, chain) => anchorlog(['append', fileOf(text), '--chain', chain], { env });
const post = (body, chain) => writer.ask(`/v1/chains/${chain}/records`, { body });
const rounded = readFileSync(new URL('../proofs/json/numbers/append.jsonl', import.meta.url), 'utf8');
const ADVICE = /send it as a string/;

t.test('an amount that would be rounded is refused by the log, the command and the library', async (t) => {
  t.match(await post(rounded, 'pay'), { status: 400, json: { detail: ADVICE } });
  refuses(t, await append(rounded, 'pay'), /at line 1, .*send it as a string/, 1);
  await t.rejects(client.append('pay', JSON.parse(rounded)), { code: 'bad-argument', message: ADVICE });
  for (const amount of [-(2 ** 53), NaN, Infinity, 1n]) {
    await t.rejects(client.append('pay', [event(), event({ amounts: [amount] })]), { message: /^item 1: .*string$/ });
  }
  await t.rejects(client.append('pay', event({ amount: NaN }), { largeNumbers: true }), { message: ADVICE });
  t.equal((await writer.read('pay')).status, 404);
});

t.test('a string, or a number that is known to be exact, is stored as it was sent', async (t) => {
  const withAmount = (literal) => rounded.replace('12345678901234567.89', literal);
  t.equal((await post(withAmount('6.02e23'), 'exact')).status, 200);
  t.match(await append(withAmount('6.02e23'), 'exact'), { code: 0 });
  await client.append('exact', event({ amount: 6.02e23 }), { largeNumbers: true });
  await client.append('exact', [event({ amount: 2 ** 53 - 1 }), event({ amount: '12345678901234567.89' })]);
  t.strictSame(
    (await writer.records('exact')).map(({ amount }) => amount),
    [6.02e23, 6.02e23, 6.02e23, 2 ** 53 - 1, '12345678901234567.89'],
  );
  const linked = aatChain(1, { chain_id: 'linked', amount: 6.02e23 });
  t.same((await client.append('linked', linked)).records, linked);
});
