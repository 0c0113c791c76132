import { messageOf } from '../../proofs/errors.js';
import { sentence, size } from '../view/components.js';
import { h, type Child } from '../view/markup.js';
import { button, byId, create, fill } from './dom.js';
import { FieldError } from './fields.js';
import type { Progress } from './jobs/files.js';
import type { JobInput, JobName, JobResult, Reply } from './jobs/worker.js';

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(input: string): string };
}

let workerUrl: string;

/** Lets tasks start workers from the page's own script. The content security policy requires a Trusted Types URL. */
export function prepareWorkers(script: string): void {
  const url = URL.createObjectURL(new Blob([script], { type: 'text/javascript' }));
  const { trustedTypes } = globalThis as { trustedTypes?: TrustedTypes };
  workerUrl = trustedTypes?.createPolicy('worker', { createScriptURL: () => url }).createScriptURL('') ?? url;
}

/** Focus alone would leave all but the first line of a result below the edge of a small screen. */
function bringIntoView(element: HTMLElement | null): void {
  element?.focus({ preventScroll: true });
  const top = element?.getBoundingClientRect().top ?? 0;
  if (top < 0 || top > innerHeight / 3) element!.scrollIntoView({ block: 'start' });
}

interface JobRequest<Name extends JobName> {
  job: Name;
  input: JobInput<Name>;
  /** The text to show while waiting, until the job reports progress through a file. */
  waiting: string;
  render: (result: JobResult<Name>) => Child;
}

/**
 * Runs one job at a time in a worker, and shows its progress and then its result or failure in one part of the page.
 */
export class Task {
  readonly #output: HTMLElement;
  readonly #idleContent: Node[];
  readonly #failureHeading: string;
  #worker?: Worker;
  #fieldError?: { field: HTMLElement; complaint: HTMLElement };

  /** @param id the ID of the element in which to show the job. @param failure the heading to put over an error. */
  constructor(id: string, failure: string) {
    this.#output = byId(id);
    this.#idleContent = [...this.#output.childNodes];
    this.#failureHeading = failure;
  }

  /**
   * Ends the job and removes its output. Call it whenever an input changes, so that no stale result stays on the page.
   */
  clear(): void {
    this.#stop();
    this.#fieldError?.field.removeAttribute('aria-invalid');
    this.#fieldError?.complaint.remove();
    fill(this.#output, this.#idleContent);
  }

  /** Starts a job in place of any earlier one. @param makeRequest reads the form, and may throw a `FieldError`. */
  start<Name extends JobName>(makeRequest: () => JobRequest<Name>, { takesFocus = true } = {}): void {
    this.clear();
    try {
      this.#run(makeRequest(), takesFocus);
    } catch (error) {
      this.#fail(error);
    }
  }

  #run<Name extends JobName>({ job, input, waiting, render }: JobRequest<Name>, takesFocus: boolean): void {
    const previousFocus = document.activeElement as HTMLElement | null;
    const label = create('p', { role: 'status' }, waiting);
    const amount = create('p', 'note');
    const bar = create('progress', { 'aria-label': 'Progress' });
    const cancel = button('Cancel', () => {
      this.clear();
      previousFocus?.focus();
    });
    const panel = create('div', { class: 'card working', tabindex: -1 }, label, bar, amount, cancel);
    fill(this.#output, panel);
    // Focus the panel and not its Cancel button, or a second press of Enter would cancel the job.
    if (takesFocus) bringIntoView(panel);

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
      if (hadFocus) bringIntoView(this.#output.querySelector('[tabindex="-1"]'));
    };
    worker.postMessage({ job, input });
  }

  #stop(): void {
    this.#worker?.terminate();
    this.#worker = undefined;
  }

  #fail(error: unknown): void {
    this.#stop();
    if (error instanceof FieldError) return this.#showFieldError(error);
    const message = h('p', '', sentence(messageOf(error)));
    const alert = create(
      'div',
      { class: 'card problem', role: 'alert', tabindex: -1 },
      h('h2', '', this.#failureHeading),
      message,
    );
    fill(this.#output, alert);
    bringIntoView(alert);
  }

  #showFieldError({ field, message }: FieldError): void {
    const complaint = create('p', { class: 'complaint', role: 'alert' }, message);
    field.closest('.field')!.append(complaint);
    field.closest('details')?.setAttribute('open', '');
    field.setAttribute('aria-invalid', 'true');
    field.focus();
    this.#fieldError = { field, complaint };
  }
}
