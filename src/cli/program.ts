// This folder is the `anchorlog` command. It parses arguments, calls the library and prints, and does nothing else.
//
// Start here: each subfolder is a heading of `--help`. Its `commands.ts` declares the commands and is loaded at every
// start, so it must import nothing that is slow to load. The files beside it are the actions, and only the one that is
// called is loaded.

import type { Command } from 'commander';
import { createProgram, withExample } from '../terminal/program.js';
import { addAgentCommands } from './agents/commands.js';
import { addCheckCommands } from './check/commands.js';
import { addHandOverCommands } from './hand-over/commands.js';
import { addHostedCommands } from './hosted/commands.js';
import { addMaintainCommands } from './maintain/commands.js';
import { addOperateCommands } from './operate/commands.js';
import { addStartCommands } from './start/commands.js';
import { addWriteCommands } from './write/commands.js';

export function anchorlogProgram(): Command {
  const program = createProgram('anchorlog', 'Show whether an audit chain was edited, cut short or replaced.');
  addStartCommands(program);
  addWriteCommands(program);
  addCheckCommands(program);
  addHandOverCommands(program);
  addAgentCommands(program);
  addHostedCommands(program);
  addOperateCommands(program);
  addMaintainCommands(program);
  return withExample(program, 'anchorlog demo');
}
