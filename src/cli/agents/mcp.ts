import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { wrongCall } from '../../../proofs/errors.js';
import { coverageOf, readConfig } from '../../gateway/config.js';
import type { RecorderSettings } from '../../gateway/settings.js';
import { SharedRecorder } from '../../gateway/shared-recorder.js';
import { Calls } from '../../mcp/calls.js';
import { HttpProxy } from '../../mcp/http/proxy.js';
import { parseUpstreamUrl } from '../../mcp/http/upstream.js';
import type { ProxyParts } from '../../mcp/parts.js';
import { Recording } from '../../mcp/recording.js';
import { ServerProcess } from '../../mcp/stdio/server-process.js';
import { runSession } from '../../mcp/stdio/session.js';
import { ToolListCheck } from '../../mcp/tool-list.js';
import type { Party } from '../../recorder/types.js';
import { printJson, printStderr } from '../../terminal/output.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface McpFlags extends RecorderSettings {
  config?: string;
  onBehalfOf?: Party;
  coverage?: boolean;
  url?: string;
  listen: { host: string; port: number };
}

function warn(text: string): void {
  printStderr(`anchorlog: ${text}`);
}

/** Records each tool call that passes between MCP clients and a server, which is a child process or has a URL. */
export async function runMcp(command: readonly string[], { url, ...options }: McpFlags): Promise<void> {
  const config = await readConfig(options.config);
  if (options.coverage) return printJson(coverageOf(config, options.chain, options.profile ?? 'aat-ref-1'));
  if (!options.file) throw wrongCall('the chain file is needed: give --file');
  if (url === undefined && !command[0]) throw wrongCall('the server is needed: give its command after "--", or --url');
  if (url !== undefined && command.length > 0) throw wrongCall("give the server's command or --url, not both");
  const upstream = url === undefined ? undefined : parseUpstreamUrl(url);
  // Standard error is a pipe to the client. Writing to it after the client has gone must not crash this process.
  process.stderr.on('error', () => {});

  const recorder = await SharedRecorder.open(options, warn);
  const parts = {
    recording: new Recording(recorder, config, options.onBehalfOf, warn),
    calls: new Calls(),
    toolList: new ToolListCheck(config.tools.keys(), warn),
  };
  const stopping = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => stopping.abort(signal);
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    if (upstream) await serveHttp(upstream, parts, options, stopping.signal);
    else process.exitCode = await runSession(await ServerProcess.start(command), parts, stopping.signal);
  } finally {
    await recorder.close();
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
  // Exit explicitly, because output that the client never reads would keep the process alive.
  if (stopping.signal.aborted) process.exit();
}

async function serveHttp(url: URL, parts: ProxyParts, flags: McpFlags, stopping: AbortSignal): Promise<void> {
  const { listen, tokenFile } = flags;
  const logToken = (tokenFile ? await readFile(tokenFile, 'utf8') : process.env.ANCHORLOG_TOKEN)?.trim();
  const proxy = await HttpProxy.start(parts, { url, listen, logToken, warn });
  process.stdout.write(`${proxy.url}\n`);
  if (!stopping.aborted) await once(stopping, 'abort');
  await proxy.stop();
}
