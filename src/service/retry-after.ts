const LEAST_MS = 1000;

/** How long an answer asks its caller to stay away; undefined if it does not. The header holds seconds or a date. */
export function retryAfterMs(status: number, header: string | null | undefined): number | undefined {
  if (status !== 429 && !(status === 503 && header)) return undefined;
  const asked = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - Date.now();
  return Math.max(LEAST_MS, asked || 0);
}
