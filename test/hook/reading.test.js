import t from 'tap';
import { readEvent } from '../../dist/src/gateway/hooks/events.js';
import { after, before } from './events.js';

const read = (event) => readEvent(Buffer.from(typeof event === 'string' ? event : JSON.stringify(event)));
const ending = (event) => {
  const { state, reason } = read(event).outcome;
  return reason ?? state;
};
const failure = (more) => before('a', undefined, { hook_event_name: 'PostToolUseFailure', error: 'no', ...more });
const gemini = (text, more) =>
  after(undefined, { llmContent: text, ...more }, { hook_event_name: 'AfterTool', tool_name: 'run_shell_command' });
const wrapped = (text) => `<untrusted_context>\n${text}\n</untrusted_context>`;

t.test('only a tool that is known to have ended well is completed', async (t) => {
  const cases = [
    [after('a', { stdout: 'one', interrupted: false }), 'completed'],
    [after('a', 'text'), 'completed'],
    [after('a', null), 'not-understood'],
    [after('a', { status: 'async_launched' }), 'left-running'],
    [after('a', { exit_code: 0 }), 'completed'],
    [after('a', { exit_code: 1 }), 'failed'],
    [after('a', { interrupted: true }), 'cancelled-while-running'],
    [after('a', { backgroundTaskId: 'b1' }), 'left-running'],
    [after('a', { isError: true, content: [] }), 'failed'],
    [after('a', { success: false }), 'failed'],
    [after('a', {}, { tool_response: undefined }), 'not-understood'],
    [failure(), 'failed'],
    [failure({ is_interrupt: true }), 'cancelled-while-running'],
    [gemini(wrapped('Output: one\nProcess Group PGID: 7')), 'completed'],
    [gemini('Output: Exit Code: 3\nExit Code: 3\nis a line of a file\nProcess Group PGID: 7'), 'completed'],
    [gemini(wrapped('Output: two\nExit Code: 3\nProcess Group PGID: 7')), 'failed'],
    [gemini('Output: (empty)\nSignal: 9\nBackground PIDs: 8, 9\nProcess Group PGID: 7'), 'failed'],
    [gemini('', { error: { message: 'no' } }), 'failed'],
    [gemini(wrapped('Command was cancelled by user before it could complete.')), 'cancelled-while-running'],
    [gemini('Command was automatically cancelled because it exceeded'), 'cancelled-while-running'],
    [gemini('Command is running in background. PID: 7.'), 'left-running'],
  ];
  for (const [event, wanted] of cases) t.equal(ending(event), wanted, JSON.stringify(event.tool_response ?? wanted));
});

t.test('an outcome with no canonical form is digested as it came, and such a request is refused', async (t) => {
  const deep = JSON.parse('['.repeat(99) + ']'.repeat(99));
  for (const event of [after('a', { error: '\ud83d' }), after('a', { error: deep })]) {
    const result = { event: Buffer.from(JSON.stringify(event)).toString('base64') };
    t.strictSame(read(event).outcome, { state: 'failed', result });
  }
  t.throws(() => read(before('a', '\ud83d')), /surrogate/);
});

t.test('a long number keeps its value', async (t) => {
  const { call } = read(JSON.stringify(before('a', { id: 1 })).replace('"id":1', '"id":12345678901234567891'));
  t.equal(call.parameters.id.literal, '12345678901234567891');
});

t.test('an event that lacks a field is refused by its name', async (t) => {
  for (const field of ['session_id', 'tool_name', 'tool_input', 'hook_event_name'])
    t.throws(() => read(before('a', {}, { [field]: undefined })), new RegExp(field));
});
