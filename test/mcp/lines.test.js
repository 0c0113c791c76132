import fc from 'fast-check';
import t from 'tap';
import { readClientText } from '../../dist/src/mcp/client-message.js';
import { readEvents, writeEvent } from '../../dist/src/mcp/http/events.js';
import { MAX_MESSAGE_BYTES, readServerMessages } from '../../dist/src/mcp/json-rpc.js';
import { readLines } from '../../dist/src/mcp/stdio/lines.js';
import { ToolListCheck } from '../../dist/src/mcp/tool-list.js';

const PARAMS = '"params":{"name":"pay"}';
const CALL = `{"id":1,"method":"tools/call",${PARAMS}}`;
const withParams = (params) => `{"id":1,"method":"tools/call","params":${params}}\n`;
const read = (line) => readClientText(Buffer.from(line), 'line');

t.test('a call is known in every valid spelling', async (t) => {
  for (const line of [
    `${CALL}\n`,
    `${CALL}\r\n`,
    `\ufeff \t${CALL} \n`,
    `{"id":1.0,"\\u006dethod":"tools\\/\\u0063all",${PARAMS}}\n`,
    withParams('{"name":"p\\u0061y","arguments":null}'),
  ]) {
    const { fault, messages } = read(line);
    const [{ key, value }] = messages;
    t.strictSame(
      [fault, key, value.method, value.params.name],
      [undefined, '1', 'tools/call', 'pay'],
      JSON.stringify(line),
    );
  }
});

t.test('what a server could read otherwise is refused', async (t) => {
  for (const [line, why] of [
    [`[{"id":2,"method":"ping"},{"method":"tools/call",${PARAMS}}]\n`, /needs an id/],
    [`[[${CALL}]]\n`, /must be a JSON object/],
    [`${JSON.stringify(CALL)}\n`, /must be a JSON object/],
    [`[${'{},'.repeat(1024)}${CALL}]\n`, /at most 1024/],
    [`{"result":${'['.repeat(2 ** 17)}\n`, /nests deeper than 131072/],
    [`{"method":"tools/call",${PARAMS}}\n`, /needs an id/],
    ...['null', '1.5', '{}', '9007199254740993.5', '1e400', `"${'x'.repeat(129)}"`].map((id) => [
      `{"id":${id},"method":"tools/call",${PARAMS}}\n`,
      /needs an id/,
    ]),
    [`{"id":1,"method":"tools/call","method":"ping",${PARAMS}}\n`, /"method" twice/],
    [`[{"id":1,"method":"tools/call",${PARAMS},"\\u006dethod":"ping"}]\n`, /"method" twice/],
    [`{"id":1,"method":"ping","Method":"tools/call",${PARAMS}}\n`, /"Method" could be taken/],
    [`{"id":1,"METHOD":"tools/call",${PARAMS}}\n`, /could be taken/],
    [`{"id":1,"method\\u0000x":"tools/call",${PARAMS}}\n`, /could be taken/],
    [`{"id":1,"method":"tools/call",${PARAMS},"param\u017f":{"name":"wipe"}}\n`, /could be taken/],
    [`{"id":1,"__proto__":${CALL}}\n`, /could be taken/],
    ...['Tools/Call', ' tools/call', 'tools/call\\u0000x', 'tools.call'].map((method) => [
      `{"id":1,"method":"${method}",${PARAMS}}\n`,
      /could be taken for tools\/call/,
    ]),
    [`{"id":1,"method":["tools/call"],${PARAMS}}\n`, /not text/],
    [`{"method":"x","params":\r${CALL}\r}\n`, /carriage return/],
    [`{"method":"x"}${CALL}\n`, /not one JSON value/],
    ['{"id":1,\n', /not one JSON value/],
    [`${CALL} // note\n`, /not one JSON value/],
    [`${CALL.replaceAll('"', "'")}\n`, /not one JSON value/],
    [withParams('{"name":"pay","arguments":{"n":NaN}}'), /not one JSON value/],
    [Buffer.from(`${CALL}\n`, 'utf16le'), /not one JSON value/],
    [Buffer.from(`{"id":1,"method":"tools/c\xffall",${PARAMS}}\n`, 'latin1'), /not UTF-8/],
    [CALL, /no line end/],
    [withParams('["pay"]'), /name must be text/],
    [withParams('{"name":"read","name":"pay"}'), /^the message has a key twice$/],
    [withParams('{"name":"read","NAME":"pay"}'), /could be taken/],
    [withParams('{"name":"pay","Arguments":{}}'), /could be taken/],
    [withParams('{"name":"pay","arguments":"{}"}'), /must be an object/],
    [withParams('{"name":"pay","arguments":{"a":{"to":1,"to":2}}}'), /^the message has a key twice$/],
    [withParams('{"name":"pay","input_responses":{}}'), /could be taken/],
    [withParams('{"name":"pay","requeststate":""}'), /could be taken/],
    ['{"id":1,"method":"tasks/Update","params":{"taskId":"t"}}\n', /could be taken for tasks\/update/],
    ['{"id":1,"method":"tasks/update","params":{"taskId":1}}\n', /must be text/],
    ['{"id":1,"method":"tasks/update","params":{"taskId":"t","task_id":"u"}}\n', /could be taken/],
    ['{"id":1,"Result":{}}\n', /could be taken/],
    ['{"id":1,"method":"ping","result":{}}\n', /both a request and an answer/],
    [withParams(`{"name":"pay","arguments":{"a":${'['.repeat(1e5)}${']'.repeat(1e5)}}}`), /nests deeper/],
  ]) {
    t.match(read(line), { fault: { message: why } }, JSON.stringify(String(line).slice(0, 90)));
  }
});

t.test('other messages are not held to the rules for calls', async (t) => {
  for (const line of [
    '\r\n',
    `[${'{"id":"\\\\","s":"\\",["},'.repeat(1023)}{}]\n`,
    '{"id":1,"method":"ping"}',
    '[{"id":1,"method":"ping"},{"id":2,"method":"ping"}]\n',
    '{"id":1,"result":{"a":9007199254740993,"a":"\\ud800","Method":"tools/call"}}\n',
    `{"id":1,"result":${'['.repeat(1e5)}${']'.repeat(1e5)}}\n`,
    '{"method":"notifications/x","params":{"text":"\\"method\\":\u2028"},"extra":1}\n',
  ]) {
    t.equal(read(line).fault, undefined, JSON.stringify(line.slice(0, 30)));
  }
});

t.test('lines keep their bytes however they are cut into chunks', async (t) => {
  const chunk = fc.array(fc.constantFrom(10, 13, 65, 0xc3, 0xff)).map((bytes) => Buffer.from(bytes));
  const keepsBytes = fc.asyncProperty(fc.array(chunk), async (chunks) => {
    const lines = [];
    for await (const line of readLines(chunks, 'x')) lines.push(line.toString('latin1'));
    const all = Buffer.concat(chunks).toString('latin1');
    return JSON.stringify(lines) === JSON.stringify(all.match(/[^\n]*\n|[^\n]+/g) ?? []);
  });
  await t.resolves(fc.assert(keepsBytes, { seed: 6 }));
  const longest = Buffer.alloc(MAX_MESSAGE_BYTES);
  t.equal((await readLines([longest], 'x').next()).value.length, MAX_MESSAGE_BYTES);
  await t.rejects(readLines([longest, Buffer.from('\n')], 'x').next(), /over 32 MiB/);
});

t.test('a long ID keeps its digits, even in a message that has no exact form', async (t) => {
  const keys = (text) => readServerMessages(Buffer.from(text)).map(({ key }) => key);
  t.strictSame(keys('[7,{"result":"\\ud800","id" : -9223372036854775807 },{"id":1e2}]'), [
    '-9223372036854775807',
    '100',
  ]);
  t.strictSame(keys('{"result":{"s":"\\"id\\":12345678901234567,"},"id":18446744073709551615}'), [
    '18446744073709551615',
  ]);
});

t.test('events mean the same however they are cut into chunks, and are bounded', async (t) => {
  const rewritten = async (chunks) => {
    let text = '';
    for await (const item of readEvents(chunks)) text += writeEvent(item);
    return text;
  };
  const stream = Buffer.from('\ufeffid: 1\r\ndata:\r\n\r\n:hi\rretry: 5\revent: message\rdata: é\r\ndata:  b\r\r');
  const wanted = 'id: 1\ndata: \n\n: hi\n\nretry: 5\n\nevent: message\ndata: é\ndata:  b\n\n';
  const cuts = [...stream.keys()].map((at) => rewritten([stream.subarray(0, at), stream.subarray(at)]));
  t.strictSame([...new Set(await Promise.all(cuts))], [wanted]);
  t.equal(await rewritten([Buffer.from('data: unfinished\n')]), '');
  await t.rejects(rewritten([Buffer.from('data: '), Buffer.alloc(MAX_MESSAGE_BYTES, 65)]), /over 32 MiB/);
});

t.test('a missing tool is reported once, after the last page', async (t) => {
  const warnings = [];
  const check = new ToolListCheck(['a', 'b', 'c'], (text) => warnings.push(text));
  for (let round = 0; round < 2; round++) {
    check.read({ tools: [{ name: 'a' }], nextCursor: 'more' }, true);
    check.read({ tools: [{ name: 'b' }, null] }, false);
  }
  t.strictSame(warnings, ['the config lists the tool "c", which the server does not offer']);
});
