import { createPrivateKey, sign } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { aatRecord, linkAat } from './chains.js';
import { fileOf } from './cli.js';
import { anchorlog, output, scratch } from './commands.js';

export const newPath = (name = 'file') => join(scratch(), name);
export const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
export const readRecords = (path) => readFileSync(path, 'utf8').trim().split('\n').map(JSON.parse);

export async function newKey(name) {
  const file = newPath('key');
  return { file, vkey: await output(anchorlog(['key', 'new', file, '--name', name])) };
}

/** A signed note, made without the code under test. */
export function noteBy({ file, vkey }, text) {
  const seed = Buffer.from(readJson(file).seed, 'base64');
  const der = Buffer.concat([Buffer.from('302e020100300506032b657004220420', 'hex'), seed]);
  const signature = sign(null, Buffer.from(text), createPrivateKey({ key: der, format: 'der', type: 'pkcs8' }));
  const [name, id] = vkey.split('+');
  return `${text}\n— ${name} ${Buffer.concat([Buffer.from(id, 'hex'), signature]).toString('base64')}\n`;
}

export function headNote(key, records, changes = {}) {
  const { chain_id: chain, hash: head, sequence: length } = records.at(-1);
  const fields = { tenant: 'acme', chain, profile: 'aat-ref-1', length, head, time: 1, key: key.vkey, ...changes };
  const lines = Object.entries(fields).map(([name, value]) => `${name} ${value}\n`);
  return noteBy(key, `anchorlog/signed-head/v1\n${lines.join('')}`);
}

export const headFile = (note, proof = null) => fileOf(JSON.stringify({ version: 1, note, proof }));

/** A key history of these `[event type, action]` pairs. */
export function keyChain(chain, ...events) {
  const record = ([type, action], index) =>
    aatRecord(index + 1, {
      tenant: 'acme',
      chain_id: chain,
      event_type: type,
      action: { version: 'anchorlog/key-history/v1', ...action },
    });
  return linkAat(events.map(record));
}

/** The path of the head that `anchorlog sign` made. */
export async function signRecords({ env }, key, records, ...args) {
  const out = newPath('head');
  await output(anchorlog(['sign', fileOf(records), '--key', key.file, '--out', out, ...args], { env }));
  return out;
}

/** Asserts `bad-signature`, for this cause, and that the report names no author. */
export function doesNotCount(t, report, cause) {
  t.hasStrict(report, { code: 1, verdict: 'failed', reason: 'bad-signature' }, `${cause}`);
  t.match(report.detail, cause);
  t.notOk(report.signed);
  t.ok(report.not_checked.includes('Who wrote the records.'));
}
