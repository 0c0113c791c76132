import type { Report } from '../../proofs/report/report.js';
import { verifyOffline } from '../../proofs/verify.js';
import { gatherBundle } from '../client/bundle.js';
import { httpSources } from '../client/sources.js';
import { verifyChain } from '../client/verify.js';
import { formatJsonFile } from '../files/json-file.js';
import type { PackageFiles } from './folder.js';
import { POLICY_PATH, type ScratchLog } from './scratch.js';
import type { Check, Checklist, Facts } from './test-runner.js';

const FOLDER = 'tests/negative';

/** A chain file to verify, with the results that are expected. */
export interface SampleFile {
  /** The base name of its files in the package. */
  name: string;
  what: string;
  text: string;
  /** The expected result with a policy, both online and from the bundle. */
  expected: Facts;
  /** The expected result from the file alone, with no policy. If absent, that check is not made. */
  alone?: Facts;
}

function reportFacts({ verdict, reason, covered, divergence, not_checked }: Report): Facts {
  const warns_of_omissions = not_checked.some((sentence) => sentence.includes('omitted before logging'));
  return { verdict, reason, covered, record: divergence?.record, warns_of_omissions };
}

/** Verifies versions of one anchored chain, and saves in the package all that a buyer needs to verify them again. */
export class SampleVerifier {
  readonly #log: ScratchLog;
  readonly #files: PackageFiles;
  /**
   * The bundle's nonce. Without it a bundle is accepted for only an hour, and a buyer checks the package later than
   * that.
   */
  readonly #nonce: string;
  readonly #subject: { tenant: string; chain: string };

  private constructor(log: ScratchLog, files: PackageFiles, subject: { tenant: string; chain: string }, nonce: string) {
    this.#nonce = nonce;
    this.#log = log;
    this.#files = files;
    this.#subject = subject;
  }

  /** Makes the chain's bundle, and adds it to `files`. Call this after the chain is anchored. */
  static async open(log: ScratchLog, files: PackageFiles, tenant: string, chain: string): Promise<SampleVerifier> {
    const { policy } = log;
    const { file, nonce } = await gatherBundle({
      policy,
      findSource: httpSources(policy, {}),
      tenant,
      chains: [chain],
    });
    files.set(`${FOLDER}/${chain}.bundle`, file);
    return new SampleVerifier(log, files, { tenant, chain }, nonce);
  }

  /** Verifies a file online, from the bundle and, if `alone` is given, with no policy. Each result is one check. */
  async verify(
    checklist: Checklist,
    role: Check['role'],
    { name, what, text, expected, alone }: SampleFile,
  ): Promise<void> {
    const { tenant, chain } = this.#subject;
    const [path, bundlePath] = [`${FOLDER}/${name}.jsonl`, `${FOLDER}/${chain}.bundle`];
    // Give the input a name and a way to be read again, so that the report has the same file name and SHA-256 as the
    // buyer's command will print, even if verifying stops at a bad record.
    const bytes = [Buffer.from(text)];
    const input = { name: path, bytes, stored: () => bytes };
    const options = { policy: this.#log.policy, tenant, chain };
    this.#files.set(path, text);

    const saveAndCheck = (how: string, wanted: Facts, found: Report, suffix: string, flags: string): void => {
      const report = `${FOLDER}/${name}.${suffix}.json`;
      this.#files.set(report, formatJsonFile(found));
      const command = `anchorlog verify ${path} --tenant ${tenant} --chain ${chain} ${flags}--json`;
      checklist.check(role, `${what}, ${how}`, wanted, reportFacts(found), { command, report });
    };
    checklist.check(
      role,
      `${what}, asking the log and the witness`,
      expected,
      reportFacts(await verifyChain(input, options)),
    );
    const offline = await verifyOffline(input, {
      ...options,
      bundle: this.#files.get(bundlePath) as Uint8Array,
      nonce: this.#nonce,
    });
    saveAndCheck(
      'from the bundle',
      expected,
      offline,
      'report',
      `--policy ${POLICY_PATH} --bundle ${bundlePath} --nonce ${this.#nonce} `,
    );
    if (alone) saveAndCheck('from the file alone', alone, await verifyOffline(input, this.#subject), 'alone', '');
  }
}
