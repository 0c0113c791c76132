import { resolve } from 'node:path';
import type { Command, Option } from 'commander';
import { wrongCall } from '../../../proofs/errors.js';
import { shellWord } from '../../../proofs/shell-word.js';
import { readConfig } from '../../gateway/config.js';
import { HOST_EVENTS, type Host } from '../../gateway/hooks/kinds.js';
import type { RecorderSettings } from '../../gateway/settings.js';
import { printJson } from '../../terminal/output.js';
import { recorderOptions } from './recorder-options.js';

/** How much longer than the hook the host waits. A host that gives up first runs the tool. */
const MARGIN_SECONDS = 30;

/** Prints the settings with which a host runs this very command, from any folder and with any environment. */
export async function printSettings(
  host: Host,
  flags: RecorderSettings & { config?: string; timeout: number },
  command: Command,
): Promise<void> {
  if (!flags.tokenFile)
    throw wrongCall("give --token-file: the agent's commands inherit its environment, which must not hold the token");
  // A mistake shows now, and not as a blocked tool.
  await Promise.all([recorderOptions(flags), readConfig(flags.config)]);
  const options = command.options.filter((option) => option.name() !== 'settings');
  const words = options.flatMap((option) => wordsOf(option, command.getOptionValue(option.attributeName())));
  const line = [process.execPath, resolve(import.meta.dirname, '../main.js'), 'hook', ...words]
    .map(shellWord)
    .join(' ');
  const timeout = (flags.timeout + MARGIN_SECONDS) * (host === 'gemini' ? 1000 : 1);
  const hooks = HOST_EVENTS[host].map((event, index) => {
    // The shell blocks the tool even if Node is missing or killed.
    const command = index === 0 ? `${line} || { echo 'anchorlog gave no receipt' >&2; exit 2; }` : line;
    // Codex warns of a longer one.
    const limit = host === 'codex' && event === 'SessionEnd' ? 3 : timeout;
    return [event, [{ hooks: [{ type: 'command', command, timeout: limit }] }]] as const;
  });
  printJson({ hooks: Object.fromEntries(hooks) });
}

function wordsOf(option: Option, value: unknown): string[] {
  if (value === undefined || value === option.defaultValue) return [];
  if (option.isBoolean()) return [option.long!];
  const text = typeof value === 'object' ? Object.values(value!).join(':') : `${value as string | number}`;
  if (option.flags.endsWith('<duration>')) return [option.long!, `${text}s`];
  return [option.long!, option.flags.endsWith('<file>') ? resolve(text) : text];
}
