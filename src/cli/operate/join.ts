import { wrongCall } from '../../../proofs/errors.js';
import { COSIGNER_KEY, formatVkey, ML_DSA_KEY, parseVkey } from '../../../proofs/tlog/keys.js';
import { prefixUrl } from '../../../proofs/url.js';
import { PolicyEditor } from '../../files/policy-editor.js';
import { logFilePath, POLICY_FILE, readLogFolder } from '../../log/folder.js';
import { print } from '../../terminal/output.js';

/** Puts a witness and the log's own URL into the log's policy, which auditors can then use too. */
export async function join(folder: string, words: string[], options: { url?: string; name?: string }): Promise<void> {
  const [vkey = '', url, ...more] = words.join(' ').trim().split(/\s+/);
  const key = parseVkey(vkey, COSIGNER_KEY, ML_DSA_KEY);
  if (url === undefined || more.length > 0) throw wrongCall("give the witness's vkey and its URL");
  for (const given of [url, options.url]) if (given !== undefined) prefixUrl(given);
  const [origin, path] = [(await readLogFolder(folder)).signer.key.name, logFilePath(folder, POLICY_FILE)];

  const editor = await PolicyEditor.open(path);
  const lines = editor.policy.logs.filter((log) => log.key.name === origin);
  for (const log of options.url === undefined ? [] : lines) editor.setUrl('log', formatVkey(log.key), options.url!);
  if (options.url === undefined && !lines.some((log) => log.url))
    throw wrongCall('give --url, at which others reach the log');
  const known = editor.policy.witnesses.find((witness) => formatVkey(witness.key) === vkey);
  const name = known?.name ?? options.name ?? key.name;
  if (!known && editor.policy.witnesses.some((witness) => witness.name === name))
    throw wrongCall(`${name} has another key in the policy: give --name, or use "anchorlog policy rotate-witness"`);
  if (known) editor.setUrl('witness', vkey, url);
  else editor.add('witness', name, vkey, url);
  // A quorum that needs a new mirror would hold up every receipt until that has caught up.
  if (editor.policy.quorum === 'none') editor.setQuorum(name, []);
  const { quorum } = await editor.save();
  print(
    quorum === name
      ? `${name} is the quorum.`
      : `${name} is listed, and the quorum is unchanged. Change it with "anchorlog policy quorum" once it has caught up.`,
    `Start the log, or restart it, and give ${path} to writers and auditors.`,
  );
}
