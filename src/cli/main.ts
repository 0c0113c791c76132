#!/usr/bin/env node
import { runProgram } from '../terminal/program.js';
import { anchorlogProgram } from './program.js';

await runProgram(anchorlogProgram(), process.argv.slice(2));
