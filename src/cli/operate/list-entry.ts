import { wrongCall } from '../../../proofs/errors.js';
import { formatVkey } from '../../../proofs/tlog/keys.js';
import { readLogFolder } from '../../log/folder.js';
import { print } from '../../terminal/output.js';

/** Prints the log's lines of a witness network's log list. Their `qpd` is the config's, so that the log keeps to it. */
export async function listEntry(folder: string, options: { contact: string }): Promise<void> {
  const { signer, config } = await readLogFolder(folder);
  const contact = options.contact.trim();
  if (!/^\P{Cc}+$/u.test(contact)) throw wrongCall('the contact is one line of text');
  const qpd = Math.max(0, ...Object.values(config.witnesses ?? {}).map((witness) => witness.qpd ?? 0));
  if (qpd === 0)
    throw wrongCall('first give each such witness a rate in config.json, as in "witnesses": {"NAME": {"qpd": 1440}}');
  print(`vkey ${formatVkey((signer.next ?? signer).key)}`, `qpd ${qpd}`, `contact ${contact}`);
}
