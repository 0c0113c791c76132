import type { Report } from '../../proofs/report/report.js';
import { verifyOffline } from '../../proofs/verify.js';
import { gatherBundle } from '../client/bundle.js';
import { httpSources } from '../client/sources.js';
import { verifyChain } from '../client/verify.js';
import { formatJsonFile } from '../files/json-file.js';
import type { Files } from './folder.js';
import { POLICY_PATH, type ScratchLog } from './scratch.js';
import type { Check, Facts, Trial } from './trial.js';

const FOLDER = 'tests/negative';

export interface Exhibit {
  /** Of its files. */
  name: string;
  what: string;
  text: string;
  /** With the log and its witness to ask. */
  expected: Facts;
  /** With no policy. */
  alone?: Facts;
}

function factsOf({ verdict, reason, covered, divergence, not_checked }: Report): Facts {
  const warns_of_omissions = not_checked.some((sentence) => sentence.includes('omitted before logging'));
  return { verdict, reason, covered, record: divergence?.record, warns_of_omissions };
}

/** Verifies files as one anchored chain, and keeps all that a buyer needs to do so again. */
export class Bench {
  readonly #log: ScratchLog;
  readonly #files: Files;
  /** The bundle's. A buyer checks it later than the hour for which one with no nonce is good. */
  readonly #nonce: string;
  readonly #subject: { tenant: string; chain: string };

  private constructor(log: ScratchLog, files: Files, subject: { tenant: string; chain: string }, nonce: string) {
    this.#nonce = nonce;
    this.#log = log;
    this.#files = files;
    this.#subject = subject;
  }

  /** Call it once the chain is anchored. */
  static async open(log: ScratchLog, files: Files, tenant: string, chain: string): Promise<Bench> {
    const { policy } = log;
    const { file, nonce } = await gatherBundle({
      policy,
      findSource: httpSources(policy, {}),
      tenant,
      chains: [chain],
    });
    files.set(`${FOLDER}/${chain}.bundle`, file);
    return new Bench(log, files, { tenant, chain }, nonce);
  }

  async examine(trial: Trial, role: Check['role'], { name, what, text, expected, alone }: Exhibit): Promise<void> {
    const { tenant, chain } = this.#subject;
    const [path, bundlePath] = [`${FOLDER}/${name}.jsonl`, `${FOLDER}/${chain}.bundle`];
    // Named and hashed as the buyer's command will do it, even where reading stops at a bad record.
    const bytes = [Buffer.from(text)];
    const input = { name: path, bytes, stored: () => bytes };
    const asked = { policy: this.#log.policy, tenant, chain };
    this.#files.set(path, text);

    const keep = (how: string, wanted: Facts, found: Report, suffix: string, flags: string): void => {
      const report = `${FOLDER}/${name}.${suffix}.json`;
      this.#files.set(report, formatJsonFile(found));
      const command = `anchorlog verify ${path} --tenant ${tenant} --chain ${chain} ${flags}--json`;
      trial.check(role, `${what}, ${how}`, wanted, factsOf(found), { command, report });
    };
    trial.check(role, `${what}, asking the log and the witness`, expected, factsOf(await verifyChain(input, asked)));
    const offline = await verifyOffline(input, {
      ...asked,
      bundle: this.#files.get(bundlePath) as Uint8Array,
      nonce: this.#nonce,
    });
    keep(
      'from the bundle',
      expected,
      offline,
      'report',
      `--policy ${POLICY_PATH} --bundle ${bundlePath} --nonce ${this.#nonce} `,
    );
    if (alone) keep('from the file alone', alone, await verifyOffline(input, this.#subject), 'alone', '');
  }
}
