import { existsSync } from 'node:fs';
import { quote, wrongCall } from '../../proofs/errors.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import { parsePolicy, policyLines, policyWords } from '../../proofs/tlog/policy-text.js';
import type { Policy, PolicyWitness } from '../../proofs/tlog/policy.js';
import { replaceFile, withPathInErrors } from './files.js';
import { readPolicyText } from './policy-file.js';

/** The name of the group that `quorum all|any|NUMBER` generates. Each such command replaces it. */
const QUORUM_GROUP = 'quorum-witnesses';

/** Changes a policy line by line, so that its comments and order stay. Nothing is saved unless the result parses. */
export class PolicyEditor {
  readonly #path: string;
  readonly #lineEnd: string;
  #lines: string[];

  private constructor(path: string, text: string) {
    this.#path = path;
    this.#lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
    this.#lines = policyLines(text.trimEnd());
  }

  static async open(path: string, { create = false } = {}): Promise<PolicyEditor> {
    const text = create && !existsSync(path) ? 'quorum none' : await readPolicyText(path);
    withPathInErrors(path, () => parsePolicy(text));
    if (text.includes('\ufffd')) throw wrongCall(`${path} has a comment that is not UTF-8, which saving would spoil`);
    return new PolicyEditor(path, text);
  }

  get policy(): Policy {
    return withPathInErrors(`${this.#path} was not changed`, () => parsePolicy(this.#lines.join('\n')));
  }

  /** Inserts a line after the others of its kind, and before the lines that may refer to it. */
  add(keyword: 'log' | 'witness' | 'group', ...words: readonly (string | undefined)[]): void {
    const later = { log: ['witness', 'group', 'quorum'], witness: ['group', 'quorum'], group: ['quorum'] }[keyword];
    const lastOfKind = this.#lines.findLastIndex((line) => policyWords(line)[0] === keyword);
    const firstLater = this.#lines.findIndex((line) => later.includes(policyWords(line)[0]!));
    this.#lines.splice(lastOfKind < 0 ? firstLater : lastOfKind + 1, 0, formatLine(keyword, ...words));
  }

  /** Gives the line with this key another URL. */
  setUrl(keyword: 'log' | 'witness', vkey: string, url: string): void {
    const at = this.#lines.findIndex((line) => policyWords(line)[0] === keyword && policyWords(line).includes(vkey));
    if (at < 0) throw wrongCall(`${this.#path} has no ${keyword} with the key ${vkey}`);
    const words = policyWords(this.#lines[at]!);
    this.#lines[at] = formatLine(...words.slice(0, words.lastIndexOf(vkey) + 1), url);
  }

  /** Gives a witness a new key. The old key stays listed under another name, which is in no group or quorum. */
  rotateWitness(name: string, vkey: string): void {
    const witness = this.policy.witnesses.find((one) => one.name === name);
    if (!witness) throw wrongCall(`${this.#path} has no witness called ${quote(name)}`);
    const { key, url } = witness;
    if (formatVkey(key) === vkey.trim()) return;
    const at = this.#lines.findIndex((line) => policyWords(line)[0] === 'witness' && policyWords(line)[1] === name);
    const retired = formatLine('witness', retiredName(name, witness), formatVkey(key), url);
    this.#lines.splice(at, 1, formatLine('witness', name, vkey, url), retired);
  }

  remove(name: string): void {
    const { groups, quorum } = this.policy;
    const containingGroup = groups.find(({ members }) => members.includes(name));
    if (containingGroup || quorum === name) {
      throw wrongCall(
        `${quote(name)} is part of ${containingGroup ? `the group ${quote(containingGroup.name)}` : 'the quorum'}; change that first`,
      );
    }
    if (!this.#removeLines('witness', name) && !this.#removeLines('group', name)) {
      throw wrongCall(`${this.#path} has no witness or group called ${quote(name)}`);
    }
  }

  /**
   * Sets the quorum. `rule` is a name, `none`, or a threshold over `members`. By default the members are all witnesses
   * and groups that are not in a group, apart from retired keys.
   */
  setQuorum(rule: string, members: readonly string[]): void {
    const { witnesses, groups } = this.policy;
    const userGroups = groups.filter(({ name }) => name !== QUORUM_GROUP);
    const names = [...witnesses, ...userGroups].map(({ name }) => name);
    const isThreshold = /^(all|any|\d+)$/.test(rule) && (members.length > 0 || !names.includes(rule));
    if (!isThreshold && members.length > 0) throw wrongCall('members go only with "all", "any" or a number');
    if (isThreshold && witnesses.length === 0) throw wrongCall(`${this.#path} has no witness yet`);

    this.#removeLines('quorum');
    if (rule !== QUORUM_GROUP) this.#removeLines('group', QUORUM_GROUP);
    if (isThreshold) {
      const retired = witnesses.filter((one) => names.some((name) => one.name === retiredName(name, one)));
      const excluded = [...userGroups.flatMap((group) => group.members), ...retired.map(({ name }) => name)];
      const defaultMembers = names.filter((name) => !excluded.includes(name));
      this.#lines.push(formatLine('group', QUORUM_GROUP, rule, ...(members.length > 0 ? members : defaultMembers)));
    }
    this.#lines.push(formatLine('quorum', isThreshold ? QUORUM_GROUP : rule));
  }

  async save(): Promise<Policy> {
    const { policy } = this;
    await replaceFile(this.#path, this.#lines.join(this.#lineEnd) + this.#lineEnd);
    return policy;
  }

  /** Removes the lines that start with these words. @returns whether there were any. */
  #removeLines(...start: readonly string[]): boolean {
    const before = this.#lines.length;
    this.#lines = this.#lines.filter((line) => start.some((word, position) => policyWords(line)[position] !== word));
    return this.#lines.length < before;
  }
}

function retiredName(name: string, { key }: PolicyWitness): string {
  return `${name}-retired-${key.id}`;
}

function formatLine(...words: readonly (string | undefined)[]): string {
  const given = words.flatMap((word) => word?.trim() ?? []);
  const spaced = given.find((word) => !/^\S+$/.test(word));
  if (spaced !== undefined) throw wrongCall(`${quote(spaced)} must be one word, with no space in it`);
  return given.join(' ');
}
