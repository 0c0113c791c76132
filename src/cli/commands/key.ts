import { Option, type Command } from 'commander';
import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { rotation } from '../../../proofs/authorship/key-events.js';
import { describeKey, KEYS_CHAIN, type KeyEntry } from '../../../proofs/authorship/key-history.js';
import { formatVkey, NOTE_KEY, parseVkey, type VerifierKey } from '../../../proofs/tlog/keys.js';
import { EXIT, withExample, withReadTokens } from '../../service/command.js';
import { print, printAll, printJson, remark } from '../../service/terminal.js';
import { changeKeys, type Change } from '../authorship/change-keys.js';
import { saveEndProofs } from '../authorship/end-proofs.js';
import { keyFiles, proofsPath, readSigner } from '../authorship/files.js';
import { readHistory } from '../authorship/history-file.js';
import { unlessRefused } from '../authorship/refusal.js';
import { connectionOptions, flags, optionalPolicy, requiredPolicy, wrongCall, type ClientFlags } from '../options.js';
import { tableLines } from '../table.js';
import { addAskingOptions, askingSettings, requiredTenant, type AskingFlags } from '../verdict-options.js';

type ChangeFlags = ClientFlags & { keysChain: string };

const HISTORY = "the key history's file";
const NEW_EXAMPLE = 'anchorlog key new writer.key --name acme.example/writer';

const keysChain = (): Option => new Option('--keys-chain <chain>', "the key history's chain").default(KEYS_CHAIN);
const keyIn = (vkey: string): VerifierKey => parseVkey(vkey.trim(), NOTE_KEY);

export function addKeyCommands(program: Command): void {
  const key = withExample(program.command('key'), NEW_EXAMPLE).description("manage writers' keys and their history");
  const changing = (name: string, example: string, description: string): Command =>
    withExample(withReadTokens(key.command(name)), `anchorlog key ${name} keys.jsonl ${example}`)
      .description(description)
      .argument('<history>', HISTORY)
      .addOption(keysChain())
      .addOption(flags.log())
      .addOption(flags.tokenFile())
      .addOption(flags.tenant("refuse a token that is not this tenant's"))
      .addOption(flags.policy())
      .addOption(flags.origin());

  withExample(key.command('new'), NEW_EXAMPLE)
    .description('make a signing key, and print its vkey')
    .argument('<file>', 'where to keep it; never overwritten')
    .requiredOption('--name <name>', 'whose key it is')
    .action(create);
  changing('add', '"$VKEY"', 'add a key to the history, and anchor that')
    .argument('<vkey>', 'the key')
    .option('--only <chains...>', 'the only chains that it may sign (default: all)')
    .action(add);
  changing('rotate', '"$NEW_VKEY" --key old.key', 'replace a key with one that it signs for, and anchor that')
    .argument('<vkey>', 'the new key')
    .requiredOption('--key <file>', "the old key's file")
    .action(rotate);
  changing('revoke', '"$VKEY"', 'end a key for good, and anchor that').argument('<vkey>', 'the key').action(revoke);
  withExample(key.command('list'), 'anchorlog key list keys.jsonl')
    .description('list the keys in a history, by the word of its file alone')
    .argument('<history>', HISTORY)
    .addOption(flags.json())
    .action(list);
  const proofs = withExample(key.command('proofs'), 'anchorlog key proofs keys.jsonl --policy policy --tenant acme')
    .description('fetch the proofs of where keys ended into HISTORY.proofs, from the log or its mirrors')
    .argument('<history>', HISTORY)
    .addOption(keysChain());
  addAskingOptions(proofs, 'whose key history it is').action(fetchProofs);
}

async function create(path: string, { name }: { name: string }): Promise<void> {
  const { createKeyFile, requireKeyName } = await keyFiles();
  requireKeyName(name, "a key's name");
  print(formatVkey((await createKeyFile(path, name, NOTE_KEY)).key));
}

function add(path: string, vkey: string, options: ChangeFlags & { only?: string[] }): Promise<void> {
  const [key, chains] = [keyIn(vkey), options.only];
  if (chains && !chains.every(isChainName)) throw wrongCall(CHAIN_RULE);
  return apply(path, options, `${describeKey(key)} is added`, (history) => {
    const known = history.find(key);
    const isDone = known && !known.ended && JSON.stringify(known.chains) === JSON.stringify(chains);
    return isDone ? known.added : { type: 'key.added', key, ...(chains && { chains }) };
  });
}

async function rotate(path: string, vkey: string, options: ChangeFlags & { key: string }): Promise<void> {
  const [successor, signer] = [keyIn(vkey), await readSigner(options.key)];
  const done = `${describeKey(signer.key)} is rotated into ${describeKey(successor)}`;
  return apply(path, options, done, (history, place) => {
    const old = history.find(signer.key);
    return old && history.find(successor)?.predecessor === old ? old.ended!.record : rotation(place, signer, successor);
  });
}

function revoke(path: string, vkey: string, options: ChangeFlags): Promise<void> {
  const key = keyIn(vkey);
  return apply(path, options, `${describeKey(key)} is revoked`, (history) => {
    const ended = history.find(key)?.ended;
    return ended?.how === 'revoked' ? ended.record : { type: 'key.revoked', key };
  });
}

function apply(path: string, options: ChangeFlags, done: string, change: Change): Promise<void> {
  return unlessRefused(path, async () => {
    if (path === '-' || /\.gz$/i.test(path)) throw wrongCall('a key history is changed as a plain file');
    const policy = (await optionalPolicy(options)) ?? (await requiredPolicy(options));
    const settings = { ...(await connectionOptions(options, policy)), policy, chain: options.keysChain };
    const { anchored, unproven } = await changeKeys(path, change, { ...settings, readTokens: options.readTokens });
    if (!anchored.receipt.published) {
      print(`Stored, but not yet witnessed: ${done}. Run this again.`);
      process.exitCode = EXIT.unconfirmed;
      return;
    }
    print(`${done}. The key history's ${anchored.records} records are anchored.`);
    reportUnproven(unproven);
  });
}

function reportUnproven(unproven: readonly KeyEntry[]): void {
  for (const { key } of unproven) {
    remark(`No proof could be had of where ${describeKey(key)} ended, so none of its heads counts. Try again later.`);
    process.exitCode = EXIT.unconfirmed;
  }
}

function list(path: string, { json }: { json?: boolean }): Promise<void> {
  const printKeys = async (): Promise<void> => {
    const keys = (await readHistory(path, {})).history.entries.map(({ key, added, ended, chains }) => ({
      key: formatVkey(key),
      state: ended?.how ?? 'current',
      added,
      ended: ended?.record ?? null,
      chains: chains ?? null,
    }));
    if (json) return printJson(keys);
    const rows = keys.map(({ key, state, added, ended, chains }) => {
      return [key, state, `${added}`, `${ended ?? ''}`, chains?.join(', ') ?? '(all)'];
    });
    printAll(tableLines([['KEY', 'STATE', 'ADDED', 'ENDED', 'CHAINS'], ...rows]));
  };
  return unlessRefused(path, printKeys, json);
}

function fetchProofs(path: string, options: AskingFlags & ChangeFlags): Promise<void> {
  return unlessRefused(path, async () => {
    const names = { tenant: requiredTenant(options), chain: options.keysChain };
    const asking = {
      ...names,
      ...askingSettings(options),
      origin: options.origin,
      policy: await requiredPolicy(options),
    };
    const { history } = await readHistory(path, names);
    const unproven = await saveEndProofs(path, history, asking);
    const ended = history.entries.filter((entry) => entry.ended).length;
    print(ended > 0 ? `${proofsPath(path)} proves ${ended - unproven.length} of ${ended} ends.` : 'No key has ended.');
    reportUnproven(unproven);
  });
}
