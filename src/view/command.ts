import { shellWord } from '../../proofs/shell-word.js';
import { formatTime } from '../../proofs/time.js';
import type { Check } from './check.js';
import { code, note, section } from './components.js';
import { h, type Child } from './markup.js';

/**
 * The as-of time with which a `verified` check gives the same verdict after more has been anchored. Any other check is
 * repeated as it was, since an as-of time could excuse what it found.
 */
function pinnedTime({ report, call }: Check): number | undefined {
  if (call.settings.asOf !== undefined || report.verdict !== 'verified') return undefined;
  return report.as_of ?? report.checked_at;
}

/** The command that repeats a check. An age such as 180d becomes the time that it meant. */
function repeatCommand(check: Check): string {
  const { paths, settings, files } = check.call;
  const { policy, since, asOf = pinnedTime(check), maxAge, lateAfter } = settings;
  const hasSeveralLogs = policy?.logs.some(({ key }) => key.name !== settings.origin);
  const options: Record<string, string | number | boolean | readonly string[] | undefined> = {
    ...files,
    origin: hasSeveralLogs && settings.origin,
    log: settings.log,
    tenant: settings.tenant,
    chain: settings.chain,
    since: since !== undefined && formatTime(since),
    'as-of': asOf !== undefined && formatTime(asOf),
    nonce: settings.nonce,
    'first-record': settings.firstRecord,
    profile: settings.profile,
    encoding: settings.encoding,
    exclude: settings.exclude,
    'allow-tail': settings.allowTail,
    'late-after': lateAfter !== undefined && `${lateAfter}s`,
    'max-age': maxAge !== undefined && `${maxAge}s`,
    'opened-by': settings.openedBy,
    'signed-by': settings.signedBy,
    'keys-chain': settings.keysChain,
    scan: settings.scan,
    'trust-log': settings.trustLog,
  };
  const flags = Object.entries(options).flatMap(([flag, given]) => {
    if (given === undefined || typeof given === 'boolean') return given ? `--${flag}` : [];
    return [given].flat().flatMap((value) => [`--${flag}`, String(value)]);
  });
  const operands = paths.map((path) => (/^-./.test(path) ? `./${path}` : path));
  return ['anchorlog', 'chains' in check.report ? 'audit' : 'verify', ...operands, ...flags].map(shellWord).join(' ');
}

export function repeatSection(check: Check): Child {
  const { report, call } = check;
  const usedKey = ('chains' in report ? report.chains : [report]).some((one) => one.private && one.reason !== 'no-key');
  const isOpenEnded = call.settings.policy && (call.settings.asOf ?? pinnedTime(check)) === undefined;
  const isScanned = !call.files.bundle && [...check.details.values()].some((chain) => chain.isScanned);
  const notes = [
    pinnedTime(check) !== undefined && 'The as-of time leaves out what has been anchored since this check.',
    isOpenEnded && 'A later run may also find what has been anchored since, or that a bundle has grown stale.',
    isScanned &&
      'A witness that keeps only checkpoints dates anchors only to the hour, so a later run may be unconfirmed. ' +
        'To repeat the check for good, keep a bundle with this paper.',
    usedKey && !call.files['tenant-key-file'] && 'It also needs the tenant key, in ANCHORLOG_TENANT_KEY.',
    call.hasReadTokens && !call.files.bundle && 'It also needs the read tokens, in a file given with --read-tokens.',
  ].filter(Boolean);
  return section(
    'To repeat this check',
    h('p', 'command', code(repeatCommand(check))),
    notes.length > 0 && note(notes.join(' ')),
  );
}
