import type { Router } from 'express';
import { formatVkey } from '../../proofs/tlog/keys.js';
import { signersOf, type Signer } from '../../proofs/write/note.js';
import { reply, strictRouter, TEXT } from '../../src/service/http/app.js';
import type { WitnessConfig } from '../config.js';
import { isUrl, listSources } from './following.js';

/** The page that tells a log's operator how to use this witness. A list that is a local file is not named. */
export function aboutRoute(folder: string, signer: Signer, config: WitnessConfig): Router {
  return strictRouter().get('/about', async (_request, response) => {
    const sources = await listSources(folder);
    const prefix = (config.public_url ?? '').replace(/\/$/, '');
    const lines = [
      `${signer.key.name} is a ${config.mode === 'mirror' ? 'c2sp.org/tlog-mirror' : 'c2sp.org/tlog-witness'}.`,
      '',
      ...signersOf(signer).map(({ key }) => `Key: ${formatVkey(key)}`),
      `Submissions: ${prefix}/add-checkpoint`,
      `Monitoring: ${prefix}/ORIGIN-HASH/checkpoint`,
      ...sources.map((source) => `Log list: ${isUrl(source) ? source : 'a file of its operator'}`),
      sources.length > 0
        ? `It reads its lists every ${config.list_refresh_seconds} seconds, and never changes a log that it knows.`
        : 'It follows no log list.',
      ...(config.about ? ['', config.about] : []),
    ];
    reply(response, TEXT, `${lines.join('\n')}\n`);
  });
}
