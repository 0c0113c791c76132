import type { ReadTokens } from '../../../proofs/read-tokens.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { prefixUrl } from '../../../proofs/url.js';
import { policyWarnings } from '../../client/policy-warnings.js';
import { PolicyEditor } from '../../files/policy-editor.js';
import { readPolicy } from '../../files/policy-file.js';
import { print, printStderr } from '../../terminal/output.js';
import { tableLines } from '../../terminal/table.js';

interface PolicyFlags {
  offline?: boolean;
  readTokens?: ReadTokens;
}

export function addLog(file: string, vkey: string, url: string | undefined, options: PolicyFlags): Promise<void> {
  return edit(file, { ...options, create: true }, (editor) => editor.add('log', vkey, validateUrl(url)));
}

export function addWitness(
  file: string,
  name: string,
  vkey: string,
  url: string | undefined,
  options: PolicyFlags,
): Promise<void> {
  return edit(file, options, (editor) => editor.add('witness', name, vkey, validateUrl(url)));
}

export function rotateWitness(file: string, name: string, vkey: string, options: PolicyFlags): Promise<void> {
  return edit(file, options, (editor) => editor.rotateWitness(name, vkey));
}

export function addGroup(
  file: string,
  name: string,
  threshold: string,
  members: string[],
  options: PolicyFlags,
): Promise<void> {
  return edit(file, options, (editor) => editor.add('group', name, threshold, ...members));
}

export function setQuorum(file: string, rule: string, members: string[], options: PolicyFlags): Promise<void> {
  return edit(file, options, (editor) => editor.setQuorum(rule, members));
}

export function remove(file: string, name: string, options: PolicyFlags): Promise<void> {
  return edit(file, options, (editor) => editor.remove(name));
}

export async function show(file: string, options: PolicyFlags): Promise<void> {
  await printWithWarnings(await readPolicy(file), options);
}

async function edit(
  file: string,
  options: PolicyFlags & { create?: boolean },
  change: (editor: PolicyEditor) => void,
): Promise<void> {
  const editor = await PolicyEditor.open(file, options);
  change(editor);
  await printWithWarnings(await editor.save(), options);
}

async function printWithWarnings(policy: Policy, { offline = false, readTokens }: PolicyFlags): Promise<void> {
  printPolicy(policy);
  for (const warning of await policyWarnings(policy, offline, readTokens)) printStderr(`Warning: ${warning}.`);
}

function validateUrl(url: string | undefined): string | undefined {
  if (url !== undefined) prefixUrl(url);
  return url;
}

function printPolicy({ logs, witnesses, groups, quorum }: Policy): void {
  print(
    ...tableLines([
      ...logs.map(({ key, url }) => ['log', key.name, `key ${key.id}`, url ?? '']),
      ...witnesses.map(({ name, key, url }) => ['witness', name, `key ${key.name}+${key.id}`, url ?? 'no URL']),
      ...groups.map(({ name, threshold, members }) => ['group', name, `${threshold} of ${members.join(', ')}`]),
      ['quorum', quorum],
    ]),
  );
}
