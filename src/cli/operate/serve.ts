import { serveLog } from '../../log/serve.js';
import { hostRecords } from '../../records/hosting.js';

export async function serve(folder: string, options: { listen?: string; policy?: string }): Promise<void> {
  await serveLog(folder, options, hostRecords);
}
