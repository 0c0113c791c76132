import { InvalidArgumentError, type Command } from 'commander';
import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import { Connection } from '../../client/connection.js';
import { withExample } from '../../service/command.js';
import { printJson } from '../../service/terminal.js';
import { addHostedOptions, type HostedFlags } from '../hosted-options.js';
import { connectionOptions, optionalPolicy, wrongCall } from '../options.js';
import { parseDuration } from '../time.js';

interface Field {
  path: string;
  /** Left as it is if absent. */
  retention_seconds?: number | null;
}

interface SettingsFlags extends HostedFlags {
  addEventTypes?: string[];
  protect?: Field[];
  unprotect?: string[];
  contentRetention?: number | 'none';
  vocabulary?: boolean;
}

function parseRetention(text: string): number | 'none' {
  return text === 'none' ? text : parseDuration(text);
}

function parseField(text: string, earlier: Field[] = []): Field[] {
  const [path, retention, extra] = text.split('=');
  if (!path || extra !== undefined) throw new InvalidArgumentError('Expected PATH or PATH=DURATION.');
  if (retention === undefined) return [...earlier, { path }];
  const seconds = parseRetention(retention);
  return [...earlier, { path, retention_seconds: seconds === 'none' ? null : seconds }];
}

export function addSettingsCommand(program: Command): void {
  const command = withExample(
    program.command('settings'),
    'anchorlog settings --protect action.parameters=30d --content-retention 90d',
  )
    .description("show, or with an admin token change, a tenant's vocabulary, protected fields and retention")
    .option('--add-event-types <types...>', 'extend the vocabulary; a type cannot be taken out again')
    .option(
      '--protect <paths...>',
      'lift these aat-ref-1 fields out of new records; PATH=DURATION keeps one only so long',
      parseField,
    )
    .option('--unprotect <paths...>', 'stop lifting these fields')
    .option(
      '--content-retention <duration>',
      'erase nhe-1 content after this long, or "none"; it applies to old content too',
      parseRetention,
    )
    .option('--vocabulary', 'print only the vocabulary, as a file for "verify --vocabulary"');
  addHostedOptions(command).action(settings);
}

async function settings(options: SettingsFlags): Promise<void> {
  const connection = new Connection(await connectionOptions(options, await optionalPolicy(options)));
  await connection.tenant();
  const ask = async (json?: JsonObject): Promise<JsonObject> => {
    const answer = await connection.json('v1/settings', json && { method: 'PATCH', json });
    if (!isJsonObject(answer) || !Array.isArray(answer.protected_fields))
      throw connection.endpoint.badAnswer('sent no settings');
    return answer;
  };

  let current = await ask();
  const { addEventTypes, protect = [], unprotect = [], contentRetention } = options;
  const fields = current.protected_fields as Field[];
  const unknown = unprotect.find((path) => !fields.some((field) => field.path === path));
  if (unknown !== undefined) throw wrongCall(`${unknown} is not a protected field`);
  const known = [...fields, ...(current.former_fields as Field[])];
  const withRetention = (field: Field): Field => ({ ...known.find(({ path }) => path === field.path), ...field });
  const touched = [...unprotect, ...protect.map(({ path }) => path)];
  const change = {
    event_types: addEventTypes,
    protected_fields:
      touched.length > 0
        ? [...fields.filter(({ path }) => !touched.includes(path)), ...protect.map(withRetention)]
        : undefined,
    content_retention_seconds: contentRetention === 'none' ? null : contentRetention,
  };
  if (Object.values(change).some((value) => value !== undefined)) current = await ask(change);
  printJson(options.vocabulary ? current.vocabulary : current);
}
