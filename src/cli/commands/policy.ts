import type { Command } from 'commander';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { prefixUrl } from '../../../proofs/url.js';
import { withExample, withReadTokens } from '../../service/command.js';
import { readPolicy } from '../../service/policy-file.js';
import { print, remark } from '../../service/terminal.js';
import { PolicyEditor } from '../policy-editor.js';
import { policyWarnings } from '../policy-warnings.js';
import { tableLines } from '../table.js';

const ADD_EXAMPLE = 'anchorlog policy add-witness log/policy w1 "$(cat w1.vkey)" https://witness.example.org';
const QUORUM_EXAMPLE = 'anchorlog policy quorum log/policy all';

export function addPolicyCommands(program: Command): void {
  const policy = withExample(program.command('policy'), ADD_EXAMPLE, QUORUM_EXAMPLE).description(
    'add witnesses and set the quorum in a policy file',
  );
  let asking: { offline?: boolean; readTokens?: ReadTokens } = {};
  const subcommand = (name: string, example: string): Command =>
    withExample(withReadTokens(policy.command(name)), example)
      .argument('<file>', 'the policy file')
      .option('--offline', 'do not ask the witnesses whether they are mirrors')
      .hook('preAction', (command) => void (asking = command.opts()));

  async function review(result: Policy): Promise<void> {
    show(result);
    for (const warning of await policyWarnings(result, asking.offline ?? false, asking.readTokens))
      remark(`Warning: ${warning}.`);
  }

  async function edit(file: string, change: (editor: PolicyEditor) => void, options = {}): Promise<void> {
    const editor = await PolicyEditor.open(file, options);
    change(editor);
    await review(await editor.save());
  }

  subcommand('add-log', 'anchorlog policy add-log auditor.policy "$(cat log.vkey)" https://audit.example.com')
    .description("add a log's key, making the file if there is none")
    .argument('<vkey>', 'what "anchorlog init" printed')
    .argument('[url]', 'where the log is served')
    .action((file: string, vkey: string, url?: string) =>
      edit(file, (editor) => editor.add('log', vkey, checked(url)), { create: true }),
    );

  subcommand('add-witness', ADD_EXAMPLE)
    .description('add a witness; it counts once the quorum names it')
    .argument('<name>', 'what to call it in this file')
    .argument('<vkey>', 'what "anchorlog-witness init" printed')
    .argument('[url]', 'where it is served; the log and "verify" need this')
    .action((file: string, name: string, vkey: string, url?: string) =>
      edit(file, (editor) => editor.add('witness', name, vkey, checked(url))),
    );

  subcommand('rotate-witness', 'anchorlog policy rotate-witness log/policy w1 "$(cat w1-new.vkey)"')
    .description("put a witness's new key in the place of its old one, which stays listed outside the quorum")
    .argument('<name>', 'its name in this file')
    .argument('<vkey>', 'what "anchorlog-witness rotate-key" printed')
    .action((file: string, name: string, vkey: string) => edit(file, (editor) => editor.rotateWitness(name, vkey)));

  subcommand('add-group', 'anchorlog policy add-group log/policy partners 2 w1 w2 w3')
    .description('add a group, which cosigns when enough of its members do')
    .argument('<name>', 'what to call it in this file')
    .argument('<threshold>', '"all", "any" or a number')
    .argument('<members...>', 'witnesses and other groups')
    .action((file: string, name: string, threshold: string, members: string[]) =>
      edit(file, (editor) => editor.add('group', name, threshold, ...members)),
    );

  subcommand('quorum', QUORUM_EXAMPLE)
    .description('set whose cosignatures a checkpoint needs')
    .argument('<rule>', 'a witness, a group, "none", or "all", "any" or a number of the members')
    .argument('[members...]', 'default: every witness and group that is in no group')
    .action((file: string, rule: string, members: string[]) => edit(file, (editor) => editor.setQuorum(rule, members)));

  subcommand('remove', 'anchorlog policy remove log/policy w1')
    .description('remove a witness or a group that nothing refers to')
    .argument('<name>', 'its name in this file')
    .action((file: string, name: string) => edit(file, (editor) => editor.remove(name)));

  subcommand('show', 'anchorlog policy show log/policy')
    .description('check a policy file, and say what it asks for')
    .action(async (file: string) => review(await readPolicy(file)));
}

function checked(url: string | undefined): string | undefined {
  if (url !== undefined) prefixUrl(url);
  return url;
}

function show({ logs, witnesses, groups, quorum }: Policy): void {
  print(
    ...tableLines([
      ...logs.map(({ key, url }) => ['log', key.name, `key ${key.id}`, url ?? '']),
      ...witnesses.map(({ name, key, url }) => ['witness', name, `key ${key.name}+${key.id}`, url ?? 'no URL']),
      ...groups.map(({ name, threshold, members }) => ['group', name, `${threshold} of ${members.join(', ')}`]),
      ['quorum', quorum],
    ]),
  );
}
