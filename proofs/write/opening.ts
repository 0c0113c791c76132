import { OPENING_HEADER, type Opening } from '../profiles/opening.js';
import { formatVkey } from '../tlog/keys.js';
import { signNote, type Signer } from './note.js';

export function signOpening({ tenant, chain, time }: Omit<Opening, 'key'>, signer: Signer): string {
  const lines = [OPENING_HEADER, `tenant ${tenant}`, `chain ${chain}`, `time ${time}`, `key ${formatVkey(signer.key)}`];
  return signNote(`${lines.join('\n')}\n`, signer);
}
