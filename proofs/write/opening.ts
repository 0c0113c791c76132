import { OPENING_HEADER, type Opening } from '../profiles/opening.js';
import { formatVkey } from '../tlog/keys.js';
import { signNoteSync, type LocalSigner } from './note.js';

export function signOpening({ tenant, chain, time }: Omit<Opening, 'key'>, signer: LocalSigner): string {
  const lines = [OPENING_HEADER, `tenant ${tenant}`, `chain ${chain}`, `time ${time}`, `key ${formatVkey(signer.key)}`];
  return signNoteSync(`${lines.join('\n')}\n`, signer);
}
