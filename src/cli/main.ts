#!/usr/bin/env node
import type { Command } from 'commander';
import { createProgram, runProgram } from '../terminal/program.js';
import { addAgentCommands } from './agents/commands.js';

/** `hook` runs twice for each tool call, so it does not wait for the commands of the other headings to load. */
async function programFor(command: string | undefined): Promise<Command> {
  if (command !== 'hook') return (await import('./program.js')).anchorlogProgram();
  const program = createProgram('anchorlog', '');
  addAgentCommands(program);
  return program;
}

await runProgram(await programFor(process.argv[2]), process.argv.slice(2));
