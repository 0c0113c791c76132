import { NONCE_PATTERN } from '../../../proofs/anchor/nonce.js';
import { parseChainNames } from '../../../proofs/audit.js';
import { parseDescription } from '../../../proofs/formats/description.js';
import { parseTenantKey } from '../../../proofs/private/scheme.js';
import { NOTE_KEY, parseVkey } from '../../../proofs/tlog/keys.js';
import { encodingName } from '../../packing/text.js';
import { readDuration, readTime, readTimeOrAge } from '../../time/typed-time.js';
import { byId } from '../dom.js';
import {
  asChain,
  asCount,
  asTenant,
  asUrl,
  FieldError,
  isTicked,
  parserFor,
  readField,
  readOptional,
  readRequired,
} from '../fields.js';
import type { Settings } from '../jobs/verdicts.js';
import type { TrustSettings } from '../policy-panel.js';

const asNonce = (text: string): string =>
  parserFor((nonce) => NONCE_PATTERN.test(nonce), 'expected 16 to 64 hex digits')(text.toLowerCase());

const asGlobs = (text: string): string[] => text.split('\n').flatMap((line) => line.trim() || []);

function asTenantKey(text: string): string {
  parseTenantKey(text);
  return text;
}

function asDescription(text: string): string {
  parseDescription(text);
  return text;
}

function asNoteKey(text: string): string {
  parseVkey(text, NOTE_KEY);
  return text;
}

/** The labels of the options that are set and apply, so that none acts unseen while they are folded. */
export function listSetOptions(): string[] {
  const { records, answers } = byId('verify-form').dataset;
  const unused = `.for-${records === 'folder' ? 'chain' : 'folder'}, .for-${answers === 'live' ? 'bundle' : 'live'}`;
  const isSet = ({ type, value, checked, defaultChecked }: HTMLInputElement): boolean =>
    type === 'radio' || type === 'checkbox' ? checked && !defaultChecked : value.trim() !== '';
  return [...byId('options').querySelectorAll<HTMLInputElement>('input:not([hidden]), select, textarea')]
    .filter((field) => isSet(field) && !field.closest(unused))
    .map(({ labels }) => labels![0]!.textContent.trim());
}

/** Reads the form into the verifier's options. Hidden fields are not read. @throws `FieldError` */
export function readSettings(trusted: TrustSettings, isFolder: boolean): Settings {
  const { policy } = trusted;
  const fromBundle = isTicked('from-bundle');
  if (!policy && isFolder) throw new FieldError('policy', 'A folder is checked against a policy. Give one.');
  if (!policy && fromBundle) {
    throw new FieldError('policy', 'A bundle never supplies the policy. Give one that you got from someone you trust.');
  }
  const subject = (id: string, parse: (text: string) => string, ifEmpty: string): string | undefined =>
    policy ? readRequired(id, parse, ifEmpty) : readOptional(id, parse);

  const settings: Settings = { ...trusted, tenant: subject('tenant', asTenant, 'Say whose records these must be.') };
  if (isFolder) {
    settings.exclude = readField('exclude', asGlobs);
    settings.expect = readField('expect', parseChainNames);
  } else {
    const why = 'a file that could name itself could be swapped for another';
    settings.chain = subject('chain', asChain, `Say which chain this must be: ${why}.`);
    settings.firstRecord = readOptional('first-record', asCount);
    settings.profile = readOptional('profile', String);
    settings.openedBy = readOptional('opened-by', asNoteKey);
  }
  if (fromBundle) {
    settings.nonce = readOptional('nonce', asNonce);
  } else {
    settings.log = readOptional('log-url', asUrl);
    settings.scan = !isFolder && isTicked('scan');
  }
  settings.maxAge = readOptional('max-age', readDuration);
  settings.tenantKey = readOptional('tenant-key', asTenantKey);
  settings.format = readOptional('format', asDescription);
  settings.encoding = readOptional('encoding', encodingName);
  settings.since = readOptional('since', readTimeOrAge);
  settings.asOf = readOptional('as-of', readTime);
  settings.allowTail = readOptional('allow-tail', asCount);
  settings.lateAfter = readOptional('late-after', readDuration);
  settings.trustLog = isTicked('trust-log');
  return settings;
}
