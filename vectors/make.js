// Writes the published vectors into this folder, or into the one given. Run it after `npm run build`.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { anchorCases } from './make/anchor-cases.js';
import { ATTACKS, checkAttack } from './make/attacks.js';
import { authorshipCases } from './make/authorship-cases.js';
import { ORIGINAL, jsonLines } from './make/chains.js';
import { checkCase } from './make/checks.js';
import { hostedCases } from './make/hosted-cases.js';
import { logCases } from './make/log-cases.js';
import { bundleOf, POLICY } from './make/log.js';
import { privateCases } from './make/private-cases.js';
import { profileCases } from './make/profile-cases.js';
import { SAMPLES } from './make/sample.js';
import { statementCases } from './make/statement-cases.js';

const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
const bundle = await bundleOf();
const files = { ...SAMPLES, policy: POLICY, 'acme.bundle': bundle, 'attacks/original.jsonl': jsonLines(ORIGINAL) };

const kinds = {
  ...anchorCases,
  ...logCases,
  ...statementCases,
  ...profileCases,
  ...authorshipCases,
  ...hostedCases,
  ...privateCases,
};
for (const [kind, cases] of Object.entries(kinds)) {
  for (const one of cases) await checkCase(kind, one);
  // Our own words for a refusal are no part of a format.
  const published = cases.map((one) => ({ ...one, cause: undefined }));
  files[`formats/${kind}.json`] = json({ format: 'anchorlog/vectors/v1', kind, cases: published });
}

for (const { name, records, ...expected } of ATTACKS) {
  await checkAttack(jsonLines(records), expected, { policy: POLICY, bundle });
  files[`attacks/${name}.jsonl`] = jsonLines(records);
  files[`attacks/${name}.json`] = json({ format: 'anchorlog/vectors/v1', kind: 'attack', ...expected });
}

// Nothing is written unless the verifier agreed with every case.
const folder = process.argv[2] ?? fileURLToPath(new URL('.', import.meta.url));
for (const [name, content] of Object.entries(files)) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content);
}
