/** This depth leaves room for the record in which the copy is nested. */
const MAX_DEPTH = 40;
/** A bound on the work. An object that is referred to many times is copied each time, which can grow exponentially. */
const MAX_OBJECTS = 1_000_000;

/**
 * Copies any value into one that RFC 8785 can write. What JSON cannot hold becomes text that says what it was. It never
 * throws.
 * @param withheld matches the names of fields whose values must not be copied.
 */
export function jsonSafe(root: unknown, withheld?: RegExp): unknown {
  const ancestors = new Set<object>();
  let objects = 0;

  const copy = (read: () => unknown): unknown => {
    try {
      const value = read();
      if (typeof value !== 'object' || value === null) return copyScalar(value);
      if (ancestors.has(value)) return '[cycle]';
      if (ancestors.size >= MAX_DEPTH) return '[too deep]';
      if (++objects > MAX_OBJECTS) return '[too large]';
      ancestors.add(value);
      try {
        return copyObject(value);
      } finally {
        ancestors.delete(value);
      }
    } catch {
      return '[unreadable]';
    }
  };

  const copyObject = (value: object): unknown => {
    const fields = value as Record<string, unknown>;
    // A promise or a stream is not copied, because it holds a connection and its credentials, not the response.
    if (typeof fields.then === 'function') return '[a promise that was not awaited]';
    if (Symbol.asyncIterator in value) return '[a stream that was not assembled]';
    if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
    if (value instanceof Date) return value.toJSON();
    if (value instanceof Error) return `[${value.name}: ${value.message}]`.toWellFormed();
    if (value instanceof Map) return copy(() => Object.fromEntries(value));
    if (Array.isArray(value) || value instanceof Set) {
      return Array.from(value as Iterable<unknown>, (item) => copy(() => item) ?? null);
    }
    const names = Object.keys(value);
    const kind = (value.constructor as { name?: unknown } | undefined)?.name;
    if (names.length === 0 && typeof kind === 'string' && kind !== 'Object') return `[${kind}]`.toWellFormed();
    const entries = names.map((name) => [
      name.toWellFormed(),
      withheld?.test(name) ? '[withheld]' : copy(() => fields[name]),
    ]);
    return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
  };

  return copy(() => root) ?? null;
}

function copyScalar(value: unknown): unknown {
  if (typeof value === 'string') return value.toWellFormed();
  if (typeof value === 'number') return Number.isFinite(value) ? value + 0 : String(value);
  if (typeof value === 'bigint') return value.toString();
  return typeof value === 'function' || typeof value === 'symbol' ? `[${typeof value}]` : value;
}
