import { Option, type Command } from 'commander';
import { wrongCall } from '../../../proofs/errors.js';

/**
 * Adds `--ssh-key` to a command that gives a server a key. A key that we make is new, but one in an agent may have
 * signed on another store, and would fork on this one. Only the operator can know, so the operator must say.
 */
export function withSshKeyOption(command: Command, more = ''): Command {
  const help = `sign with this Ed25519 key of the agent at SSH_AUTH_SOCK, such as SHA256:…${more}`;
  return command
    .addOption(new Option('--ssh-key <fingerprint>', help).conflicts('finish'))
    .option('--never-used', 'say that no log or witness has ever had that key')
    .hook('preAction', () => {
      const { sshKey, neverUsed } = command.opts<{ sshKey?: string; neverUsed?: boolean }>();
      if (sshKey === undefined ? !neverUsed : neverUsed || sshKey === 'none') return;
      throw wrongCall(
        sshKey === undefined
          ? '--never-used goes with --ssh-key'
          : 'a key that has signed on another store, even a lost one, could sign a second history here: if no log or witness has ever had this one, say --never-used',
      );
    });
}

export const ROTATION_HELP = '; "none" goes back to a key in the folder';
