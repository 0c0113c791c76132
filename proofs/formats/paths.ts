import { quote } from '../errors.js';
import { isJsonObject, type JsonObject } from '../json/strict.js';

/** The keys that lead from an object to one of its fields. */
export type Path = readonly string[];

export function valueAt(value: unknown, path: Path): unknown {
  for (const key of path) value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return value;
}

/** A copy of the object without the field at `path`. */
export function without(object: JsonObject, [first, ...rest]: Path): JsonObject {
  const inner = valueAt(object, [first!]);
  if (rest.length > 0) return isJsonObject(inner) ? { ...object, [first!]: without(inner, rest) } : object;
  return inner === undefined ? object : Object.fromEntries(Object.entries(object).filter(([key]) => key !== first));
}

export function quotePath(path: Path): string {
  return quote(path.join('.'));
}
