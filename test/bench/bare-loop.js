// The baseline of the rows on records: the least that any verifier of this format must do, and no check.
import { hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import canonicalize from 'canonicalize';

let count = 0;
createInterface({ input: createReadStream(process.argv[2], { highWaterMark: 1 << 20 }) })
  .on('line', (line) => void (hash('sha512', canonicalize(JSON.parse(line))), count++))
  .on('close', () => console.log(count));
