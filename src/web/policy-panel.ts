import { messageOf } from '../../proofs/errors.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import { MAX_POLICY_BYTES, parsePolicy } from '../../proofs/tlog/policy-text.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { sentence } from '../view/components.js';
import { h } from '../view/markup.js';
import { byId, create, fill } from './dom.js';
import { onDrop } from './drop.js';
import { FieldError, onFilesChosen, readRequired } from './fields.js';
import { policySummary } from './policy-summary.js';
import { readText } from './text-file.js';
import { TokenFields } from './token-fields.js';

/** What the user has chosen to trust, and the tokens for reading from it. */
export interface TrustSettings {
  policy?: Policy;
  origin?: string;
  readTokens: ReadTokens;
}

/** The policy form, which the tabs share. The policy comes from the user and from nowhere else. */
export class PolicyPanel {
  readonly element = byId('policy-panel');
  parsed?: Policy;
  /** The name of the file that it came from, unless it was changed since. */
  fileName?: string;
  readonly #text = byId<HTMLTextAreaElement>('policy');
  readonly #tokens = new TokenFields();
  readonly #listeners: (() => void)[] = [];
  #problem?: string;
  #loading?: File;

  constructor() {
    this.#text.addEventListener('input', () => this.#parse());
    this.element.addEventListener('input', () => this.#notify());
    for (const id of ['log-url', 'server']) byId(id).addEventListener('input', () => this.#listServers());
    onFilesChosen('choose-policy', ([file]) => void this.load(file!));
    onDrop(this.element, ([file]) => file && void this.load(file));
    this.#parse();
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** @throws `FieldError` */
  read(): TrustSettings {
    if (this.#loading) throw new FieldError('policy', 'The policy is still being read. Try again.');
    if (this.#problem) throw new FieldError('policy', 'Mend the policy first.');
    const readTokens = this.#tokens.read();
    if (!this.parsed) return { readTokens };
    const [first, second] = originsOf(this.parsed);
    const origin = second ? readRequired('origin', String, 'The policy lists several logs: choose one.') : first;
    return { policy: this.parsed, origin, readTokens };
  }

  async load(file: File): Promise<void> {
    this.#text.value = '';
    this.#parse();
    this.#loading = file;
    this.#notify();
    const text = await readText(file, MAX_POLICY_BYTES).catch((error: Error) => error);
    if (this.#loading !== file) return;
    if (typeof text === 'string') this.#text.value = text;
    this.#parse(typeof text === 'string' ? (text ? undefined : `The file ${file.name} is empty`) : text.message);
    this.fileName = file.name;
    this.#notify();
  }

  #parse(problem?: string): void {
    this.parsed = this.fileName = undefined;
    this.#problem = problem;
    this.#loading = undefined;
    try {
      const policy = this.#text.value.trim() === '' ? undefined : parsePolicy(this.#text.value);
      if (policy?.logs.length === 0) this.#problem = 'the policy lists no log';
      else this.parsed = policy;
    } catch (error) {
      this.#problem = messageOf(error);
    }
    const errorText = this.#problem && h('p', 'complaint', sentence(this.#problem));
    fill(byId('policy-summary'), errorText, this.parsed && policySummary(this.parsed));

    const origins = this.parsed ? originsOf(this.parsed) : [];
    const options = origins.map((origin) => Object.assign(create('option', '', origin), { value: origin }));
    fill(byId('origin'), h('option', { value: '' }, 'Choose one'), options);
    byId('origin-field').hidden = origins.length < 2;
    this.#listServers();
  }

  #listServers(): void {
    const { logs = [], witnesses = [] } = this.parsed ?? {};
    const typed = ['log-url', 'server'].map((id) => byId<HTMLInputElement>(id).value);
    this.#tokens.list([...[...logs, ...witnesses].map(({ url }) => url), ...typed]);
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}

function originsOf({ logs }: Policy): string[] {
  return [...new Set(logs.map(({ key }) => key.name))];
}
