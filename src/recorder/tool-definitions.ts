type NamedValue = [name: unknown, value: unknown];

/** Lists an object's members, including inherited ones. A getter is not called: the getter function is its value. */
function listMembers(object: object): NamedValue[] {
  const prototype = Object.getPrototypeOf(object) as object | null;
  const own = Object.entries(Object.getOwnPropertyDescriptors(object))
    .filter(([name, { enumerable }]) => name !== 'constructor' || enumerable)
    .map(([name, { value, get }]): NamedValue => [name, value ?? get]);
  return prototype && prototype !== Object.prototype ? [...own, ...listMembers(prototype)] : own;
}

/** Lists the tools, with their names, in a list, a map, or an object and its methods. */
export function namedTools(tools: object): NamedValue[] {
  if (tools instanceof Map) return [...(tools as Map<unknown, unknown>)];
  if (Symbol.iterator in tools) {
    return Array.from(tools as Iterable<{ name?: unknown } | undefined>, (tool, index) => [tool?.name || index, tool]);
  }
  // Read each name through the object, as the agent does, so that a method hidden by a guarded field does not count.
  const names = new Set(listMembers(tools).map(([name]) => name as string));
  return Array.from(names, (name) => [name, (tools as Record<string, unknown>)[name]]);
}

function isCollection(value: object): value is unknown[] | Map<unknown, unknown> | Set<unknown> {
  return Array.isArray(value) || value instanceof Map || value instanceof Set;
}

/**
 * Whether to look for tool functions inside a value. Schemas are skipped, because they have functions of their own. A
 * schema is an instance of a class, or has Standard Schema's `~standard` field.
 */
function mayHoldTools(value: unknown): value is object {
  if (typeof value !== 'object' || value === null || '~standard' in value) return false;
  return isCollection(value) || [null, Object.prototype].includes(Object.getPrototypeOf(value) as object | null);
}

/** Finds the functions in a tool's definition, and in the plain objects and collections nested in it. */
export function findFunctions(definition: object, skipped: readonly unknown[] = []): object[] {
  const functions: object[] = [];
  const objects = new Set([definition]);
  for (const object of objects) {
    const members = (): unknown[] =>
      listMembers(object).flatMap(([name, member]) =>
        object === definition && skipped.includes(name) ? [] : [member],
      );
    for (const value of isCollection(object) ? object.values() : members()) {
      if (typeof value === 'function') functions.push(value);
      else if (mayHoldTools(value)) objects.add(value);
    }
  }
  return functions;
}
