import { statSync } from 'node:fs';
import { access, constants, readFile, realpath } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { wrongCall } from '../../../proofs/errors.js';
import type { InternalVerifyOptions } from '../../../proofs/options.js';
import { fileError, isSameFile, replaceFile } from '../../files/files.js';
import { version } from '../../terminal/program.js';
import { keepDetails } from '../../view/chain-details.js';
import type { Call, Result, ShownSettings } from '../../view/check.js';
import { workingPaper } from '../../view/paper.js';
import type { ReadingFlags, VerdictFlags } from '../options.js';
import type { AuthorshipFlags } from './authorship-settings.js';

const STYLE = new URL('../../../page.css', import.meta.url);

type PaperFlags = VerdictFlags & ReadingFlags & AuthorshipFlags & Omit<ShownSettings, 'policy'> & { expect?: string };

/** A working paper whose check is under way. */
export interface Paper extends Pick<InternalVerifyOptions, 'onState'> {
  save(report: Result['report']): Promise<void>;
}

/** Call this before the check, so that a long one is not wasted on a paper that cannot be saved. */
export async function startPaper(
  out: string,
  paths: readonly string[],
  options: PaperFlags,
  policy: ShownSettings['policy'],
): Promise<Paper> {
  const { bundle, format, expect, vocabulary, keys } = options;
  const files = {
    policy: options.policy || undefined,
    'tenant-key-file': options.tenantKeyFile,
    'signed-head': options.signedHead,
    ...{ keys, bundle, format, expect, vocabulary },
  };
  await requireOwnPlace(out, [...paths, ...Object.values(files).flatMap((path) => path ?? [])]);
  const settings = { ...options, policy, tenant: options.tenant || undefined, log: options.log || undefined };
  const hasReadTokens = Object.keys(options.readTokens ?? {}).length > 0;
  const call: Call = { paths, settings, files, hasReadTokens, program: `anchorlog ${version}` };
  const details: Result['details'] = new Map();
  return {
    onState: keepDetails(details),
    save: async (report) => replaceFile(out, workingPaper({ report, details }, call, await readFile(STYLE, 'utf8'))),
  };
}

/** A paper must not overwrite what is checked, or add a file to it. */
async function requireOwnPlace(out: string, inputs: readonly string[]): Promise<void> {
  const folder = await access(join(dirname(out), sep), constants.W_OK)
    .then(() => realpath(dirname(out)))
    .catch((cause: unknown) => Promise.reject(fileError('write', out, cause)));
  if (statSync(out, { throwIfNoEntry: false })?.isDirectory())
    throw wrongCall(`--report needs a file, and ${out} is a folder`);
  for (const input of inputs) {
    // An input that does not exist gets its error when it is read.
    const real = await realpath(input).catch(() => undefined);
    if (real && isSameFile(real, out)) throw wrongCall(`--report would overwrite ${input}`);
    if (real && join(folder, sep).startsWith(join(real, sep)))
      throw wrongCall(`--report would add a file to ${input}, which is what is checked; save it elsewhere`);
  }
}
