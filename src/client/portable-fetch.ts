/** What `#fetch` is outside Node. A browser applies its own proxy settings. */
export function fetch(url: URL, options: RequestInit): Promise<Response> {
  return globalThis.fetch(url, options);
}
