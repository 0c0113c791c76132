import { EventEmitter, once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { AnchorlogError, quote } from '../../proofs/errors.js';
import type { Guard } from './action.js';
import { functionsOf, namedTools } from './definitions.js';
import type { Coverage } from './types.js';

/** The tools that one recorder guards. */
export class Tools {
  readonly #byName = new Map<string, Guard>();
  readonly #wrappers = new WeakSet<object>();
  readonly #news = new EventEmitter().setMaxListeners(0);

  /** @throws `bad-argument` if the coverage would then hide one of two tools. */
  add(guard: Guard, wrapper: object): void {
    const { name } = guard.options;
    const namesake = this.#byName.get(name);
    if (namesake && !isDeepStrictEqual(summaryOf(namesake), summaryOf(guard))) {
      const how = 'with another verb, consequence, failure policy or number of retries';
      throw new AnchorlogError('bad-argument', `a tool named ${quote(name)} is guarded already, ${how}`);
    }
    this.#byName.set(name, guard);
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
    return Array.from(this.#byName.values(), summaryOf);
  }

  /** @throws `unguarded` */
  assertGuarded(tools: object): void {
    const named = namedTools(tools);
    if (named.length === 0) throw new AnchorlogError('unguarded', 'no tool was given, so none was checked');
    const unguarded = named.filter(([, tool]) => !this.#isGuarded(tool)).map(([name]) => quote(String(name)));
    if (unguarded.length === 0) return;
    throw new AnchorlogError('unguarded', `these tools can run unrecorded: ${unguarded.join(', ')}`);
  }

  /** A definition such as `{description, execute}` is guarded if it has a function, and each one that it has is. */
  #isGuarded(tool: unknown): boolean {
    if (typeof tool === 'function') return this.#wrappers.has(tool);
    if (typeof tool !== 'object' || tool === null) return false;
    const functions = functionsOf(tool);
    return functions.length > 0 && functions.every((method) => this.#wrappers.has(method));
  }
}

function summaryOf({ options, onFailure }: Guard): Coverage['tools'][number] {
  const { name, verb = name, consequence, retries = 0 } = options;
  return { name, verb, consequence, onFailure: { ...onFailure }, retries };
}
