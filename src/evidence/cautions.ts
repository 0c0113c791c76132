import type { CoverageMap } from './coverage.js';
import { isOpen, MASTER_KEY, OPERATOR_TOKEN } from './custody.js';
import type { Deployment } from './deployment.js';

/**
 * Something in the configuration that a buyer would ask about. It is not a test result, and never quotes the user's
 * files.
 */
export interface Caution {
  code: string;
  message: string;
}

const LOOPBACK = /^https?:\/\/(127\.[\d.]+|\[::1\]|(.*\.)?localhost)(:\d+)?$/;

export function findCautions(deployment: Deployment | null, coverage: readonly CoverageMap[]): Caution[] {
  const { key, policy, settings } = deployment ?? {};
  const custody = deployment?.custody ?? [];
  const isInFolder = (what: string): boolean => custody.some((one) => one.holds === what && one.in_log_folder);
  const rules = coverage.flatMap((map) => [...map.tools, ...(map.default ? [map.default] : [])]);
  const all: [code: string, applies: unknown, message: string][] = [
    ['no-quorum', policy?.quorum === 'none', 'The quorum is none, so the log publishes with no witness.'],
    [
      'local-witness',
      policy?.witnesses.some(({ server }) => LOOPBACK.test(server ?? '')),
      "A witness has a loopback address. If it shares the log's machine, it is no check on the log's operator.",
    ],
    ['other-policy', key && policy && !policy.logs.includes(key.vkey), "The policy does not list this log's key."],
    ['open-secret', custody.some(isOpen), 'A file with a secret is open to other users.'],
    ['missing-secret', custody.some((one) => one.problem), 'A file with a secret is missing or out of reach.'],
    [
      'master-key-in-folder',
      isInFolder(MASTER_KEY),
      "The master key is in the log's folder, so a copy of that has it.",
    ],
    ['operator-token-in-folder', isInFolder(OPERATOR_TOKEN), "The operator's token is still in the log's folder."],
    ['no-tls', settings?.tls === false, 'The log does not speak TLS itself. Ask what stands in front of it.'],
    [
      'degraded-tools',
      rules.some(({ onFailure }) => onFailure.mode === 'degraded'),
      'Some tools run even when their call could not be witnessed.',
    ],
  ];
  return all.filter(([, applies]) => applies).map(([code, , message]) => ({ code, message }));
}
