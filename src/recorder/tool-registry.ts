import { EventEmitter, once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { AnchorlogError, quote } from '../../proofs/errors.js';
import type { Guard } from './action.js';
import { findFunctions, namedTools } from './tool-definitions.js';
import type { Coverage } from './types.js';

/** The tools that one recorder guards. */
export class ToolRegistry {
  readonly #byName = new Map<string, Guard>();
  /** For each guarded function, the members beside it that its framework never runs as the tool. */
  readonly #wrappers = new WeakMap<object, readonly string[]>();
  readonly #events = new EventEmitter().setMaxListeners(0);

  /**
   * Registers a tool.
   * @throws `bad-argument` if its name is taken by a tool with other settings, since the coverage could list only one
   * of the two.
   */
  add(guard: Guard, wrapper: object, harmless: readonly string[] = []): void {
    const { name } = guard.options;
    const existing = this.#byName.get(name);
    if (existing && !isDeepStrictEqual(coverageEntry(existing), coverageEntry(guard))) {
      const how = 'with another verb, consequence, failure policy or number of retries';
      throw new AnchorlogError('bad-argument', `a tool named ${quote(name)} is guarded already, ${how}`);
    }
    this.#byName.set(name, guard);
    this.#wrappers.set(wrapper, harmless);
    this.#events.emit('guarded');
  }

  /** Waits until a tool of this name is guarded. A tool with `resume: false` does not count. */
  async whenGuarded(name: string, signal: AbortSignal): Promise<Guard> {
    for (; ; await once(this.#events, 'guarded', { signal })) {
      const guard = this.#byName.get(name);
      if (guard && guard.options.resume !== false) return guard;
    }
  }

  list(): Coverage['tools'] {
    return Array.from(this.#byName.values(), coverageEntry);
  }

  /** @throws `unguarded` */
  assertGuarded(tools: object): void {
    const named = namedTools(tools);
    if (named.length === 0) throw new AnchorlogError('unguarded', 'no tool was given, so none was checked');
    const unguarded = named.filter(([, tool]) => !this.#isGuarded(tool)).map(([name]) => quote(String(name)));
    if (unguarded.length === 0) return;
    throw new AnchorlogError('unguarded', `these tools can run unrecorded: ${unguarded.join(', ')}`);
  }

  /** A definition such as `{description, execute}` is guarded if it has at least one function, and all are guarded. */
  #isGuarded(tool: unknown): boolean {
    if (typeof tool === 'function') return this.#wrappers.has(tool);
    if (typeof tool !== 'object' || tool === null) return false;
    const functions = findFunctions(
      tool,
      this.#wrappers.get(Object.getOwnPropertyDescriptor(tool, 'execute')?.value as object),
    );
    return functions.length > 0 && functions.every((method) => this.#wrappers.has(method));
  }
}

function coverageEntry({ options, onFailure }: Guard): Coverage['tools'][number] {
  const { name, verb = name, consequence, retries = 0 } = options;
  return { name, verb, consequence, onFailure: { ...onFailure }, retries };
}
