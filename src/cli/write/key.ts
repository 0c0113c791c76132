import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { createRotationEvent } from '../../../proofs/authorship/key-events.js';
import { describeKey, KEYS_CHAIN, type KeyEntry } from '../../../proofs/authorship/key-history.js';
import { counted } from '../../../proofs/counted.js';
import { wrongCall } from '../../../proofs/errors.js';
import { formatVkey, NOTE_KEY, parseVkey, type VerifierKey } from '../../../proofs/tlog/keys.js';
import { createKeyFile, readKeyFile, requireKeyName } from '../../files/key-file.js';
import { proofsPath } from '../../files/key-proofs-file.js';
import { print, printAll, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { tableLines } from '../../terminal/table.js';
import { changeKeys, type KeyChange } from '../../writer/keys/change-keys.js';
import { saveEndProofs } from '../../writer/keys/end-proofs.js';
import { readHistory } from '../../writer/keys/history-file.js';
import type { ClientFlags, QueryFlags } from '../options.js';
import { connectionOptions, httpSettings, optionalPolicy, requiredPolicy, requiredTenant } from '../settings.js';
import { reportingRefusal } from './refusal.js';

type ChangeFlags = ClientFlags & { keysChain?: string };

const parseKey = (vkey: string): VerifierKey => parseVkey(vkey.trim(), NOTE_KEY);

export async function create(path: string, { name }: { name: string }): Promise<void> {
  requireKeyName(name, "a key's name");
  print(formatVkey((await createKeyFile(path, name, NOTE_KEY)).key));
}

export function add(path: string, vkey: string, options: ChangeFlags & { only?: string[] }): Promise<void> {
  const [key, chains] = [parseKey(vkey), options.only];
  if (chains && !chains.every(isChainName)) throw wrongCall(CHAIN_RULE);
  return applyChange(path, options, `${describeKey(key)} is added`, (history) => {
    const known = history.find(key);
    const isDone = known && !known.ended && JSON.stringify(known.chains) === JSON.stringify(chains);
    return isDone ? known.added : { type: 'key.added', key, ...(chains && { chains }) };
  });
}

export async function rotate(path: string, vkey: string, options: ChangeFlags & { key: string }): Promise<void> {
  const [successor, signer] = [parseKey(vkey), await readKeyFile(options.key, NOTE_KEY)];
  const summary = `${describeKey(signer.key)} is rotated into ${describeKey(successor)}`;
  return applyChange(path, options, summary, (history, place) => {
    const old = history.find(signer.key);
    return old && history.find(successor)?.predecessor === old
      ? old.ended!.record
      : createRotationEvent(place, signer, successor);
  });
}

export function revoke(path: string, vkey: string, options: ChangeFlags): Promise<void> {
  const key = parseKey(vkey);
  return applyChange(path, options, `${describeKey(key)} is revoked`, (history) => {
    const ended = history.find(key)?.ended;
    return ended?.how === 'revoked' ? ended.record : { type: 'key.revoked', key };
  });
}

/** Makes one change to the key history, and prints the result. @param summary says what has changed. */
function applyChange(path: string, options: ChangeFlags, summary: string, change: KeyChange): Promise<void> {
  return reportingRefusal(path, async () => {
    if (path === '-' || /\.gz$/i.test(path)) throw wrongCall('a key history is changed as a plain file');
    const policy = (await optionalPolicy(options)) ?? (await requiredPolicy(options));
    const settings = { ...(await connectionOptions(options, policy)), policy, chain: options.keysChain ?? KEYS_CHAIN };
    const { anchored, unproven } = await changeKeys(path, change, { ...settings, readTokens: options.readTokens });
    if (!anchored.receipt.published) {
      print(`Stored, but not yet witnessed: ${summary}. Run this again.`);
      process.exitCode = EXIT.unconfirmed;
      return;
    }
    print(`${summary}. The key history's ${counted(anchored.records, 'record is', 'records are')} anchored.`);
    reportUnproven(unproven);
  });
}

function reportUnproven(unproven: readonly KeyEntry[]): void {
  for (const { key } of unproven) {
    printStderr(
      `No proof could be had of where ${describeKey(key)} ended, so none of its heads counts. Try again later.`,
    );
    process.exitCode = EXIT.unconfirmed;
  }
}

export function list(path: string, { json }: { json?: boolean }): Promise<void> {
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
  return reportingRefusal(path, printKeys, json);
}

export function fetchProofs(path: string, options: QueryFlags & ChangeFlags): Promise<void> {
  return reportingRefusal(path, async () => {
    const names = { tenant: requiredTenant(options), chain: options.keysChain ?? KEYS_CHAIN };
    const request = {
      ...names,
      ...httpSettings(options),
      origin: options.origin,
      policy: await requiredPolicy(options),
    };
    const { history } = await readHistory(path, names);
    const unproven = await saveEndProofs(path, history, request);
    const ended = history.entries.filter((entry) => entry.ended).length;
    print(ended > 0 ? `${proofsPath(path)} proves ${ended - unproven.length} of ${ended} ends.` : 'No key has ended.');
    reportUnproven(unproven);
  });
}
