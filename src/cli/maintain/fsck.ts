import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { wrongCall } from '../../../proofs/errors.js';
import { checkLog } from '../../log/admin/fsck.js';
import { checkHosted } from '../../records/admin/maintenance.js';
import { checkPublished } from '../../service/admin/fsck-published.js';
import { reportFsckResults } from '../../service/admin/fsck.js';
import type { ClientFlags } from '../options.js';
import { optionalPolicy } from '../settings.js';

interface FsckFlags extends ClientFlags {
  repair?: boolean;
  from?: string;
  json?: boolean;
}

/**
 * Checks a log's own folder or, if `target` is a URL or has a `checkpoint` file, the files that a log has published.
 */
export async function fsck(target: string, options: FsckFlags): Promise<void> {
  const isUrl = /^https?:/i.test(target);
  if (!isUrl && !existsSync(join(target, 'checkpoint'))) {
    const tree = await checkLog(target, options);
    const health = tree.state === 'damaged' ? tree : await checkHosted(target, tree, options.repair ?? false);
    return reportFsckResults([health], options.json);
  }
  if (options.repair || options.from) throw wrongCall("--repair and --from go only with a log's own folder");
  reportFsckResults(
    [await checkPublished(target, isUrl, await optionalPolicy(options), options.readTokens)],
    options.json,
  );
}
