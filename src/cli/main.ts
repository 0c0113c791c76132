#!/usr/bin/env node
import { createProgram, runProgram, withExample } from '../service/command.js';
import { addAnalyzeCommand } from './commands/analyze.js';
import { addAnchorCommand } from './commands/anchor.js';
import { addAppendCommand } from './commands/append.js';
import { addAuditCommand } from './commands/audit.js';
import { addBundleCommand } from './commands/bundle.js';
import { addChainsCommand } from './commands/chains.js';
import { addEvidenceCommand } from './commands/evidence.js';
import { addExchangeCommands } from './commands/exchange.js';
import { addHistoryCommand } from './commands/history.js';
import { addMaintenanceCommands } from './commands/maintenance.js';
import { addKeyCommands } from './commands/key.js';
import { addMcpCommand } from './commands/mcp.js';
import { addMonitorCommand } from './commands/monitor.js';
import { addPageCommand } from './commands/page.js';
import { addPolicyCommands } from './commands/policy.js';
import { addProofGetCommand, GET_EXAMPLE } from './commands/proof-get.js';
import { addProofVerifyCommand, VERIFY_EXAMPLE } from './commands/proof-verify.js';
import { addReconcileCommand } from './commands/reconcile.js';
import { addRotateKeyCommand } from './commands/rotate-key.js';
import { addExportCommand } from './commands/export.js';
import { addRecordsCommands } from './commands/records.js';
import { addSettingsCommand } from './commands/settings.js';
import { addServerCommands } from './commands/server.js';
import { addSignCommands } from './commands/sign.js';
import { addTokenCommands } from './commands/token.js';
import { addTrialCommands } from './commands/trial.js';
import { addVerifyCommand } from './commands/verify.js';

const program = createProgram('anchorlog', 'Show whether an audit chain was edited, cut short or replaced.');

addTrialCommands(program);
addAnchorCommand(program);
addVerifyCommand(program);
addAuditCommand(program);
addBundleCommand(program);
addEvidenceCommand(program);
addPageCommand(program);
addHistoryCommand(program);
addChainsCommand(program);
addMonitorCommand(program);
addAnalyzeCommand(program);
addSignCommands(program);
addKeyCommands(program);
addMcpCommand(program);

addReconcileCommand(program);

addAppendCommand(program);
addRecordsCommands(program);
addExportCommand(program);
addSettingsCommand(program);

const proof = withExample(program.command('proof'), GET_EXAMPLE, VERIFY_EXAMPLE).description('fetch and check proofs');
addProofGetCommand(proof);
addProofVerifyCommand(proof);

addServerCommands(program);
addMaintenanceCommands(program);
addRotateKeyCommand(program);
addExchangeCommands(program);
addPolicyCommands(program);
addTokenCommands(program);

await runProgram(withExample(program, 'anchorlog demo'));
