import { existsSync, readFileSync } from 'node:fs';
import { newChain, storyOf } from '../gateway/running.js';
import { anchorlog } from '../support/commands.js';

export const before = (id, input = { command: 'ls' }, more) => ({
  session_id: 's1',
  hook_event_name: 'PreToolUse',
  tool_name: 'Bash',
  tool_input: input,
  tool_use_id: id,
  ...more,
});
export const after = (id, response = {}, more) =>
  before(id, undefined, { hook_event_name: 'PostToolUse', tool_response: response, ...more });
export const END = { session_id: 's1', hook_event_name: 'SessionEnd' };

/** The process that writes a chain file, if one does. */
export function writerOf(file) {
  const path = `${file}.recorder/owner.json`;
  const owner = existsSync(path) && JSON.parse(readFileSync(path, 'utf8'));
  return owner && !owner.closed ? owner.pid : undefined;
}

export function killWriter(file) {
  try {
    if (writerOf(file)) process.kill(writerOf(file), 'SIGKILL');
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

/** A new chain, with `hook(event)`, which runs the command as a host would. */
export function hookedChain(t, stack, options) {
  const chain = newChain(stack, options);
  t.teardown(() => killWriter(chain.file));
  const hook = (event, { flags = [], env } = {}) => {
    const input = typeof event === 'string' || Buffer.isBuffer(event) ? event : JSON.stringify(event);
    return anchorlog(['hook', ...chain.flags, ...flags], { env: { ...stack.env, ...env }, input, fresh: true });
  };
  return { ...chain, hook, story: () => storyOf(chain.records()) };
}
