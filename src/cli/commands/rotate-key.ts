import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { formatVkey } from '../../../proofs/tlog/keys.js';
import { withExample } from '../../service/command.js';
import { print, remark } from '../../service/terminal.js';
import { PolicyEditor } from '../policy-editor.js';

export function addRotateKeyCommand(program: Command): void {
  withExample(
    program.command('rotate-key'),
    'anchorlog rotate-key ./log > new.vkey',
    'anchorlog rotate-key ./log --finish',
  )
    .summary('give a stopped log a new key, with an overlap')
    .description('Make a second key, print its vkey and add it to DIR/policy. The log signs with both until --finish.')
    .argument('<dir>', "the log's folder")
    .option('--finish', 'end the overlap, once every witness, writer and auditor has the new key')
    .action(async (folder: string, options: { finish?: boolean }) => {
      const { POLICY_FILE, rotateLogKey } = await import('../../log/folder.js');
      const { vkey, old } = await rotateLogKey(folder, options);
      await listKey(join(folder, POLICY_FILE), vkey, old);
      print(vkey);
      remark(
        options.finish
          ? `The log signs with this key alone. Its witnesses can drop the old one: ${old}`
          : 'The log signs with both keys. Give this one to its witnesses, writers and auditors before you --finish.',
      );
    });
}

async function listKey(path: string, vkey: string, old: string): Promise<void> {
  if (!existsSync(path)) return;
  const editor = await PolicyEditor.open(path);
  const { logs } = editor.policy;
  if (logs.some(({ key }) => formatVkey(key) === vkey)) return;
  editor.add('log', vkey, logs.find(({ key }) => formatVkey(key) === old)?.url);
  await editor.save();
}
