#!/usr/bin/env node
import { runProgram } from '../src/terminal/program.js';
import { witnessProgram } from './program.js';

await runProgram(witnessProgram(), process.argv.slice(2));
