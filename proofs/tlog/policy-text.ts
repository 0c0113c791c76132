import { equalBytes } from '../encoding.js';
import { malformed, messageOf, quote } from '../errors.js';
import { COSIGNER_KEY, ML_DSA_KEY, NOTE_KEY, parseVkey, type VerifierKey } from './keys.js';
import type { Policy } from './policy.js';

// Parses c2sp.org/tlog-policy. Beyond the specification, it accepts a byte order mark, CRLF and a missing final
// newline.

export const MAX_POLICY_BYTES = 1024 * 1024;
const MAX_OF_EACH_KIND = 64;
const HEX_KEY = /^[0-9a-f]{64}$/i;

export function policyLines(text: string): string[] {
  return text.replace(/^\ufeff/, '').split(/\r\n|\r|\n/);
}

/** The words of a line; none for a blank line or a comment. */
export function policyWords(line: string): string[] {
  const words = line.split(/[ \t]+/).filter(Boolean);
  return words[0]?.startsWith('#') ? [] : words;
}

/** @throws `malformed`, naming the line. */
export function parsePolicy(text: string): Policy {
  if (text.length > MAX_POLICY_BYTES) throw malformed(`the policy is longer than ${MAX_POLICY_BYTES} bytes`);
  if (text.includes('\0')) throw malformed('the policy is UTF-16 or not text; save it as UTF-8');
  const policy: Policy = { logs: [], witnesses: [], groups: [], quorum: '' };
  policyLines(text).forEach((line, index) => {
    try {
      addLine(policy, line);
    } catch (cause) {
      throw malformed(`policy line ${index + 1}: ${messageOf(cause)}`, cause);
    }
  });
  if (!policy.quorum) throw malformed('the policy has no quorum line');
  return policy;
}

function addLine(policy: Policy, line: string): void {
  // eslint-disable-next-line no-control-regex -- control characters are what this looks for
  if (/[\x00-\x08\x0a-\x1f\x7f]/.test(line)) throw malformed('it holds a control character');
  const [keyword, ...words] = policyWords(line);
  if (keyword === undefined) return;
  if (line.includes('\ufffd')) throw malformed('it is not valid UTF-8');

  if (HEX_KEY.test((keyword === 'log' ? words[0] : keyword === 'witness' ? words[1] : undefined) ?? '')) {
    const remedy = 'write each key as a vkey, NAME+ID+KEY, as c2sp.org/tlog-policy does';
    throw malformed(`its key is in hex, as in Sigsum's own form of policy, which gives no key names; ${remedy}`);
  }

  if (keyword === 'log') addLog(policy, words);
  else if (keyword === 'witness') addWitness(policy, words);
  else if (keyword === 'group') addGroup(policy, words);
  else if (keyword === 'quorum') setQuorum(policy, words);
  else if (/\p{Zs}/u.test(keyword)) throw malformed('its words are parted by a no-break or other Unicode space');
  else throw malformed('it starts with none of "log", "witness", "group" and "quorum"');

  if ([policy.logs, policy.witnesses, policy.groups].some(({ length }) => length > MAX_OF_EACH_KIND)) {
    throw malformed(`a policy holds at most ${MAX_OF_EACH_KIND} lines that start with "${keyword}"`);
  }
}

function addLog(policy: Policy, [vkey, url, extra]: string[]): void {
  if (!vkey || extra) throw malformed('expected "log VKEY [URL]"');
  policy.logs.push({ key: requireNewKey(parseVkey(vkey, NOTE_KEY), policy.logs), url });
}

function addWitness(policy: Policy, [name, vkey, url, extra]: string[]): void {
  if (!name || !vkey || extra) throw malformed('expected "witness NAME VKEY [URL]"');
  requireNewName(policy, name);
  const key = parseVkey(vkey, COSIGNER_KEY, ML_DSA_KEY);
  policy.witnesses.push({ name, key: requireNewKey(key, policy.witnesses), url });
}

function addGroup(policy: Policy, [name, count, ...members]: string[]): void {
  if (!name || !count || members.length === 0) throw malformed('expected "group NAME all|any|NUMBER MEMBER…"');
  requireNewName(policy, name);
  const threshold = parseThreshold(count, members.length);
  if (threshold < 1 || threshold > members.length) {
    throw malformed(`the threshold must be "all", "any" or a number from 1 to ${members.length}`);
  }
  const used = new Set(policy.groups.flatMap((group) => group.members));
  for (const member of members) {
    requireDefined(policy, member);
    if (used.has(member)) throw malformed(`${quote(member)} is listed as a group member twice`);
    used.add(member);
  }
  policy.groups.push({ name, threshold, members });
}

/** Returns 0, which no group may have as its threshold, for a word that is not a count. */
function parseThreshold(word: string, members: number): number {
  if (word === 'all') return members;
  if (word === 'any') return 1;
  return /^\d+$/.test(word) ? Number(word) : 0;
}
function setQuorum(policy: Policy, [name, extra]: string[]): void {
  if (!name || extra) throw malformed('expected "quorum NAME" or "quorum none"');
  if (policy.quorum) throw malformed('the policy has a quorum line already');
  if (name !== 'none') requireDefined(policy, name);
  policy.quorum = name;
}

function isDefined({ witnesses, groups }: Policy, name: string): boolean {
  return [...witnesses, ...groups].some((entry) => entry.name === name);
}

function requireDefined(policy: Policy, name: string): void {
  if (!isDefined(policy, name)) throw malformed(`no witness or group above this line is called ${quote(name)}`);
}

function requireNewName(policy: Policy, name: string): void {
  if (name === 'none' || isDefined(policy, name)) throw malformed(`the name ${quote(name)} is taken`);
}

function requireNewKey(key: VerifierKey, listed: readonly { key: VerifierKey }[]): VerifierKey {
  if (listed.some((other) => equalBytes(other.key.publicKey, key.publicKey))) {
    throw malformed(`the public key of ${quote(key.name)} is listed twice`);
  }
  return key;
}
