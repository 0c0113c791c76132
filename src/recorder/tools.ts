import { EventEmitter, once } from 'node:events';
import { AnchorlogError, quote } from '../../proofs/errors.js';
import type { Guard } from './action.js';
import type { Coverage } from './types.js';

/** The tools that one recorder guards. */
export class Tools {
  readonly #byName = new Map<string, Guard>();
  readonly #wrappers = new WeakSet<object>();
  readonly #news = new EventEmitter().setMaxListeners(0);

  add(guard: Guard, wrapper: object): void {
    this.#byName.set(guard.options.name, guard);
    this.#wrappers.add(wrapper);
    this.#news.emit('guarded');
  }

  /** A tool that does not resume calls is never given. */
  async whenGuarded(name: string, signal: AbortSignal): Promise<Guard> {
    for (; ; await once(this.#news, 'guarded', { signal })) {
      const guard = this.#byName.get(name);
      if (guard && guard.options.resume !== false) return guard;
    }
  }

  list(): Coverage['tools'] {
    return Array.from(this.#byName.values(), ({ options, onFailure }) => {
      const { name, verb = name, consequence, retries = 0 } = options;
      return { name, verb, consequence, onFailure: { ...onFailure }, retries };
    });
  }

  /** @throws `unguarded` */
  assertGuarded(tools: object): void {
    const isList = Symbol.iterator in tools && !(tools instanceof Map);
    const named: [unknown, unknown][] = isList
      ? Array.from(tools as Iterable<{ name?: unknown } | undefined>, (tool, slot) => [tool?.name || slot, tool])
      : [...(tools instanceof Map ? (tools as Map<unknown, unknown>) : Object.entries(tools))];
    if (named.length === 0) throw new AnchorlogError('unguarded', 'no tool was given, so none was checked');
    const unguarded = named.filter(([, tool]) => !this.#isGuarded(tool)).map(([name]) => quote(String(name)));
    if (unguarded.length === 0) return;
    throw new AnchorlogError('unguarded', `these tools can run unrecorded: ${unguarded.join(', ')}`);
  }

  /** A definition such as `{description, execute}` is guarded if it has a function, and each one that it has is. */
  #isGuarded(tool: unknown): boolean {
    if (typeof tool === 'function') return this.#wrappers.has(tool);
    if (typeof tool !== 'object' || tool === null) return false;
    const functions = methodsOf(tool);
    return functions.length > 0 && functions.every((method) => this.#wrappers.has(method));
  }
}

/** Its own and those of its classes. */
function methodsOf(object: object): object[] {
  const prototype = Object.getPrototypeOf(object) as object | null;
  const own = Object.entries(Object.getOwnPropertyDescriptors(object))
    .filter(([name]) => name !== 'constructor')
    .map(([, { value, get }]): unknown => value ?? get)
    .filter((value) => typeof value === 'function');
  return prototype && prototype !== Object.prototype ? [...own, ...methodsOf(prototype)] : own;
}
