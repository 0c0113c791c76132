import { wrongCall } from '../../../proofs/errors.js';
import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import { Connection } from '../../client/connection.js';
import { printJson } from '../../terminal/output.js';
import type { ClientFlags } from '../options.js';
import { connectionOptions, optionalPolicy } from '../settings.js';
import type { ProtectedFieldFlag } from './protected-field.js';

interface SettingsFlags extends ClientFlags {
  addEventTypes?: string[];
  protect?: ProtectedFieldFlag[];
  unprotect?: string[];
  contentRetention?: number | 'none';
  recordRetention?: number | 'none';
  vocabulary?: boolean;
}

export async function settings(options: SettingsFlags): Promise<void> {
  const connection = new Connection(await connectionOptions(options, await optionalPolicy(options)));
  await connection.tenant();
  const requestSettings = async (json?: JsonObject): Promise<JsonObject> => {
    const answer = await connection.json('v1/settings', json && { method: 'PATCH', json });
    if (!isJsonObject(answer) || !Array.isArray(answer.protected_fields))
      throw connection.endpoint.badAnswer('sent no settings');
    return answer;
  };

  let current = await requestSettings();
  const { addEventTypes, protect = [], unprotect = [], contentRetention, recordRetention } = options;
  const fields = current.protected_fields as ProtectedFieldFlag[];
  const unknown = unprotect.find((path) => !fields.some((field) => field.path === path));
  if (unknown !== undefined) throw wrongCall(`${unknown} is not a protected field`);
  // The log takes the whole list of protected fields. A field that is given with no retention keeps its earlier one.
  const known = [...fields, ...(current.former_fields as ProtectedFieldFlag[])];
  const withRetention = (field: ProtectedFieldFlag): ProtectedFieldFlag => ({
    ...known.find(({ path }) => path === field.path),
    ...field,
  });
  const changedPaths = [...unprotect, ...protect.map(({ path }) => path)];
  const change = {
    event_types: addEventTypes,
    protected_fields:
      changedPaths.length > 0
        ? [...fields.filter(({ path }) => !changedPaths.includes(path)), ...protect.map(withRetention)]
        : undefined,
    content_retention_seconds: contentRetention === 'none' ? null : contentRetention,
    record_retention_seconds: recordRetention === 'none' ? null : recordRetention,
  };
  if (Object.values(change).some((value) => value !== undefined)) current = await requestSettings(change);
  printJson(options.vocabulary ? current.vocabulary : current);
}
