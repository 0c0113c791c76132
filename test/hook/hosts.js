// The real Claude Code, Gemini CLI and Codex, each on a scripted model that asks for some shell commands and then ends.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run, scratch } from '../support/commands.js';
import { mockServer } from '../support/servers.js';

function stream(response, events) {
  response.writeHead(200, { 'Content-Type': 'text/event-stream' });
  response.end(events.map((e) => `${e.type ? `event: ${e.type}\n` : ''}data: ${JSON.stringify(e)}\n\n`).join(''));
}

function anthropicEvents(commands) {
  const blocks = commands.map((command, index) => [
    { type: 'tool_use', id: `toolu_${index}`, name: 'Bash', input: {} },
    { type: 'input_json_delta', partial_json: JSON.stringify({ command }) },
  ]);
  const text = [
    { type: 'text', text: '' },
    { type: 'text_delta', text: 'done' },
  ];
  const usage = { input_tokens: 1, output_tokens: 1 };
  return [
    {
      type: 'message_start',
      message: { id: `m${blocks.length}`, type: 'message', role: 'assistant', content: [], usage },
    },
    ...(blocks.length > 0 ? blocks : [text]).flatMap(([content_block, delta], index) => [
      { type: 'content_block_start', index, content_block },
      { type: 'content_block_delta', index, delta },
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: blocks.length > 0 ? 'tool_use' : 'end_turn' }, usage },
    { type: 'message_stop' },
  ];
}

function geminiEvents(commands) {
  const calls = commands.map((command) => ({ functionCall: { name: 'run_shell_command', args: { command } } }));
  const parts = calls.length > 0 ? calls : [{ text: 'done' }];
  return [{ candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }] }];
}

function openaiEvents(commands) {
  const calls = commands.map((cmd, index) => {
    return {
      type: 'function_call',
      call_id: `call_${index}`,
      name: 'exec_command',
      arguments: JSON.stringify({ cmd }),
    };
  });
  const text = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'done' }] };
  return [
    ...(calls.length > 0 ? calls : [text]).map((item) => ({ type: 'response.output_item.done', item })),
    { type: 'response.completed', response: { id: 'r' } },
  ];
}

export const HOSTS = {
  claude: {
    settings: '.claude/settings.json',
    events: anthropicEvents,
    hasResults: '"tool_result"',
    args: () => ['-p', 'go', '--allowedTools', 'Bash'],
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: 'x', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' }),
  },
  gemini: {
    settings: '.gemini/settings.json',
    more: { security: { auth: { selectedType: 'gemini-api-key' } }, privacy: { usageStatisticsEnabled: false } },
    events: geminiEvents,
    hasResults: '"functionResponse"',
    args: () => ['-p', 'go', '--yolo', '--model', 'gemini-2.5-pro'],
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: 'x', GEMINI_CLI_TRUST_WORKSPACE: 'true' }),
  },
  codex: {
    settings: '.codex/hooks.json',
    events: openaiEvents,
    hasResults: '"function_call_output"',
    args: (url) => [
      ...['exec', '--skip-git-repo-check', '--sandbox', 'danger-full-access', '--dangerously-bypass-hook-trust'],
      ...['-c', `model_providers.mock={name="mock",base_url="${url}",wire_api="responses"}`],
      ...[
        '-c',
        'model_provider="mock"',
        '-c',
        'analytics.enabled=false',
        '--disable',
        'plugins',
        '-m',
        'scripted',
        'go',
      ],
    ],
    env: () => ({}),
  },
};

/** Runs a host in `cwd`, with a new home that has only `settings`. Also gives what the model was last sent. */
export async function runHost(t, name, { settings, commands, cwd }) {
  const [host, home] = [HOSTS[name], scratch()];
  let sent = '';
  const url = await mockServer(t, (request, response, body) => {
    if (!body.includes('"tools"')) return void response.writeHead(404).end();
    sent = body.toString();
    stream(response, host.events(sent.includes(host.hasResults) ? [] : commands));
  });
  mkdirSync(dirname(join(home, host.settings)));
  writeFileSync(join(home, host.settings), JSON.stringify({ ...settings, ...host.more }));
  const program = join(process.env.ANCHORLOG_TEST_HOSTS, name);
  return { ...(await run(program, host.args(url), { cwd, env: { HOME: home, ...host.env(url) } })), sent };
}
