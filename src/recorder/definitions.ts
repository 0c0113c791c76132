type Named = [name: unknown, value: unknown];

/** Its own and those of its classes. A getter is not called, and stands for itself. */
function membersOf(object: object): Named[] {
  const prototype = Object.getPrototypeOf(object) as object | null;
  const own = Object.entries(Object.getOwnPropertyDescriptors(object))
    .filter(([name, { enumerable }]) => name !== 'constructor' || enumerable)
    .map(([name, { value, get }]): Named => [name, value ?? get]);
  return prototype && prototype !== Object.prototype ? [...own, ...membersOf(prototype)] : own;
}

/** The tools in a list, a map, or an object with its methods. */
export function namedTools(tools: object): Named[] {
  if (tools instanceof Map) return [...(tools as Map<unknown, unknown>)];
  if (Symbol.iterator in tools) {
    return Array.from(tools as Iterable<{ name?: unknown } | undefined>, (tool, slot) => [tool?.name || slot, tool]);
  }
  // A method that a guarded field of the same name hides is out of the agent's reach.
  const names = new Set(membersOf(tools).map(([name]) => name as string));
  return Array.from(names, (name) => [name, (tools as Record<string, unknown>)[name]]);
}

function isCollection(value: object): value is unknown[] | Map<unknown, unknown> | Set<unknown> {
  return Array.isArray(value) || value instanceof Map || value instanceof Set;
}

/** A schema has functions of its own. It is an instance of a class, or bears the mark of Standard Schema. */
function mayHoldTools(value: unknown): value is object {
  if (typeof value !== 'object' || value === null || '~standard' in value) return false;
  return isCollection(value) || [null, Object.prototype].includes(Object.getPrototypeOf(value) as object | null);
}

/** Those of a tool's definition, and of the plain objects and collections inside it. */
export function functionsOf(definition: object): object[] {
  const [functions, objects] = [[] as object[], new Set([definition])];
  for (const object of objects) {
    for (const value of isCollection(object) ? object.values() : membersOf(object).map(([, member]) => member)) {
      if (typeof value === 'function') functions.push(value);
      else if (mayHoldTools(value)) objects.add(value);
    }
  }
  return functions;
}
