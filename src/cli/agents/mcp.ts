import { wrongCall } from '../../../proofs/errors.js';
import { DEFAULT_RULE, readConfig, type McpConfig } from '../../mcp/config.js';
import { Recording, UNNAMED_CLIENT } from '../../mcp/recording.js';
import { ServerProcess } from '../../mcp/server-process.js';
import { runSession } from '../../mcp/session.js';
import { ToolListCheck } from '../../mcp/tool-list.js';
import { Recorder } from '../../recorder/recorder.js';
import type { Coverage, Party } from '../../recorder/types.js';
import { printJson, printStderr } from '../../terminal/output.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

/**
 * An MCP client that restarts its server may start this process while the previous one still holds the chain's lock.
 */
const LOCK_WAIT_MS = 5000;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface McpFlags extends ClientFlags {
  chain: string;
  file?: string;
  rollBytes?: number;
  rollDaily?: boolean;
  config?: string;
  profile?: 'aat-ref-1' | 'nhe-1';
  onBehalfOf?: Party;
  hosted?: boolean;
  trustLog?: boolean;
  coverage?: boolean;
}

function warn(text: string): void {
  printStderr(`anchorlog: ${text}`);
}

function buildCoverageMap(
  { tools }: McpConfig,
  { chain, profile = 'aat-ref-1' }: McpFlags,
): Coverage & { default: object } {
  return {
    format: 'anchorlog/coverage/v1',
    chain,
    profile,
    tools: Array.from(tools, ([name, { verb = name, consequence, onFailure }]) => {
      return { name, verb, consequence, onFailure, retries: 0 };
    }),
    default: { ...DEFAULT_RULE, retries: 0 },
  };
}

/** Runs an MCP server as a child process, and records each tool call that passes between it and the client. */
export async function runMcp(command: readonly string[], options: McpFlags): Promise<void> {
  const config = await readConfig(options.config);
  if (options.coverage) return printJson(buildCoverageMap(config, options));
  const { file, chain, profile, onBehalfOf, hosted, trustLog } = options;
  if (!file) throw wrongCall('the chain file is needed: give --file');
  if (!command[0]) throw wrongCall('the server is needed: give its command after "--"');
  const policy = await optionalPolicy(options);
  if (!policy) throw wrongCall('a policy is needed: give --policy or set ANCHORLOG_POLICY');
  // Standard error is a pipe to the client. Writing to it after the client has gone must not crash this process.
  process.stderr.on('error', () => {});

  const recorder = await Recorder.open({
    file,
    chain,
    profile,
    onBehalfOf,
    log: { ...(await connectionOptions(options, policy)), policy, hosted, trustLog },
    actor: config.actor ?? UNNAMED_CLIENT,
    receiptTimeoutMs: config.receiptTimeoutMs,
    roll: { bytes: options.rollBytes, daily: options.rollDaily },
    lockWaitMs: LOCK_WAIT_MS,
    onSecurityEvent: ({ message }) => warn(message),
  });
  const stopping = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => stopping.abort(signal);
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    const server = await ServerProcess.start(command);
    const toolList = new ToolListCheck(config.tools.keys(), warn);
    process.exitCode = await runSession(server, new Recording(recorder, config, warn), toolList, stopping.signal);
  } finally {
    await recorder.close();
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
  const { records, witnessed } = recorder.status();
  if (witnessed < records) warn(`${records - witnessed} records are not yet witnessed; the next start sends them`);
  // Exit explicitly, because output that the client never reads would keep the process alive.
  if (stopping.signal.aborted) process.exit();
}
