import { messageOf } from '../../proofs/errors.js';
import { button, byId, fill, h, type Child } from './dom.js';
import { FieldError } from './fields.js';
import type { Progress } from './jobs/files.js';
import type { JobInput, JobName, JobResult, Reply } from './jobs/worker.js';
import { sentence, size } from './parts.js';

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(input: string): string };
}

let workerUrl: string;

export function prepareWorkers(script: string): void {
  const url = URL.createObjectURL(new Blob([script], { type: 'text/javascript' }));
  const { trustedTypes } = globalThis as { trustedTypes?: TrustedTypes };
  workerUrl = trustedTypes?.createPolicy('worker', { createScriptURL: () => url }).createScriptURL('') ?? url;
}

interface Run<Name extends JobName> {
  job: Name;
  input: JobInput<Name>;
  /** What the wait is for, until a file is being read. */
  waiting: string;
  render: (result: JobResult<Name>) => Child;
}

/** A place on the page that shows one job: its progress, and then its result or its failure. */
export class Task {
  readonly #output: HTMLElement;
  readonly #whenIdle: Node[];
  readonly #failure: string;
  #worker?: Worker;
  #mistake?: { field: HTMLElement; complaint: HTMLElement };

  /** @param failure the heading over an error. */
  constructor(id: string, failure: string) {
    this.#output = byId(id);
    this.#whenIdle = [...this.#output.childNodes];
    this.#failure = failure;
  }

  /** Ends the job and takes away what it showed. Whoever changes one of its inputs calls this. */
  clear(): void {
    this.#stop();
    this.#mistake?.field.removeAttribute('aria-invalid');
    this.#mistake?.complaint.remove();
    fill(this.#output, this.#whenIdle);
  }

  /** @param plan may throw a `FieldError`. */
  start<Name extends JobName>(plan: () => Run<Name>, { takesFocus = true } = {}): void {
    this.clear();
    try {
      this.#run(plan(), takesFocus);
    } catch (error) {
      this.#fail(error);
    }
  }

  #run<Name extends JobName>({ job, input, waiting, render }: Run<Name>, takesFocus: boolean): void {
    const starter = document.activeElement as HTMLElement | null;
    const label = h('p', { role: 'status' }, waiting);
    const amount = h('p', 'note');
    const bar = h('progress', { 'aria-label': 'Progress' });
    const cancel = button('Cancel', () => {
      this.clear();
      starter?.focus();
    });
    const panel = h('div', { class: 'card working', tabindex: -1 }, label, bar, amount, cancel);
    fill(this.#output, panel);
    // Not the button: a second press of Enter would cancel the run.
    if (takesFocus) panel.focus();

    const showProgress = ({ done, total }: Progress): void => {
      if (bar.position < 0) fill(label, 'Checking the records…');
      Object.assign(bar, { max: total, value: done });
      fill(amount, `${size(done)} of ${size(total)}`);
    };
    const worker = (this.#worker = new Worker(workerUrl));
    worker.onerror = () => worker === this.#worker && this.#fail('the browser stopped the check');
    worker.onmessage = ({ data }: MessageEvent<Reply<Name>>) => {
      if (worker !== this.#worker) return;
      if ('progress' in data) return showProgress(data.progress);
      if ('error' in data) return this.#fail(data.error);
      const hadFocus = panel.contains(document.activeElement);
      this.#stop();
      fill(this.#output, render(data.result));
      if (hadFocus) this.#output.querySelector<HTMLElement>('[tabindex="-1"]')?.focus();
    };
    worker.postMessage({ job, input });
  }

  #stop(): void {
    this.#worker?.terminate();
    this.#worker = undefined;
  }

  #fail(error: unknown): void {
    this.#stop();
    if (error instanceof FieldError) return this.#pointAt(error);
    const message = h('p', '', sentence(messageOf(error)));
    const alert = h('div', { class: 'card problem', role: 'alert', tabindex: -1 }, h('h2', '', this.#failure), message);
    fill(this.#output, alert);
    alert.focus();
  }

  #pointAt({ field, message }: FieldError): void {
    const complaint = h('p', { class: 'complaint', role: 'alert' }, message);
    field.closest('.field')!.append(complaint);
    field.closest('details')?.setAttribute('open', '');
    field.setAttribute('aria-invalid', 'true');
    field.focus();
    this.#mistake = { field, complaint };
  }
}
