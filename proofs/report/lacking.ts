import { quote } from '../errors.js';
import { parseScheme } from '../private/scheme.js';
import { isDescribed } from '../profiles/registry.js';
import type { Outcome } from '../verdict/reasons.js';

/** Says what the person verifying lacks for `no-key` or `no-format`, and how to get it. */
export function describeLacking({ reason, cause }: Outcome, anchoredProfile: string): [detail: string, advice: string] {
  const { profile, keyId } = parseScheme(anchoredProfile);
  if (reason === 'no-key') {
    const given = cause === 'other-key' ? 'the key that was given is another' : 'no key was given';
    return [
      `The chain is private, under the tenant key with the ID ${keyId}, and ${given}.`,
      'Ask the owner for the output of "anchorlog tenant-key", and give it as --tenant-key-file or ANCHORLOG_TENANT_KEY.',
    ];
  }
  if (keyId && isDescribed(profile)) {
    return [
      `The chain was anchored with the format description ${profile}, and that one was not given.`,
      'Ask the owner for that description, unchanged, and give it with --format.',
    ];
  }
  return [
    `The chain is anchored as ${quote(profile)}, a profile that cannot be read here.`,
    "Check it with a later release, or through the library with the owner's profile.",
  ];
}
