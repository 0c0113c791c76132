import { wrongCall } from '../../../proofs/errors.js';
import { coverageOf, readConfig } from '../../gateway/config.js';
import type { RecorderSettings } from '../../gateway/settings.js';
import { SharedRecorder } from '../../gateway/shared-recorder.js';
import { Recording } from '../../mcp/recording.js';
import { ServerProcess } from '../../mcp/server-process.js';
import { runSession } from '../../mcp/session.js';
import { ToolListCheck } from '../../mcp/tool-list.js';
import type { Party } from '../../recorder/types.js';
import { printJson, printStderr } from '../../terminal/output.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface McpFlags extends RecorderSettings {
  config?: string;
  onBehalfOf?: Party;
  coverage?: boolean;
}

function warn(text: string): void {
  printStderr(`anchorlog: ${text}`);
}

/** Runs an MCP server as a child process, and records each tool call that passes between it and the client. */
export async function runMcp(command: readonly string[], options: McpFlags): Promise<void> {
  const config = await readConfig(options.config);
  if (options.coverage) return printJson(coverageOf(config, options.chain, options.profile ?? 'aat-ref-1'));
  if (!options.file) throw wrongCall('the chain file is needed: give --file');
  if (!command[0]) throw wrongCall('the server is needed: give its command after "--"');
  // Standard error is a pipe to the client. Writing to it after the client has gone must not crash this process.
  process.stderr.on('error', () => {});

  const recorder = await SharedRecorder.open(options, warn);
  const stopping = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => stopping.abort(signal);
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    const server = await ServerProcess.start(command);
    const toolList = new ToolListCheck(config.tools.keys(), warn);
    const recording = new Recording(recorder, config, options.onBehalfOf, warn);
    process.exitCode = await runSession(server, recording, toolList, stopping.signal);
  } finally {
    await recorder.close();
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
  // Exit explicitly, because output that the client never reads would keep the process alive.
  if (stopping.signal.aborted) process.exit();
}
