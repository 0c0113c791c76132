import { baselineOf } from './baseline.js';
import { MIN_WINDOW } from './settings.js';

/** Going without reasoning is routine once this share of the window does. */
const ROUTINE_SHARE = 0.2;

export interface Effort {
  tokens: number | null;
  bytes: number;
}

export interface Sample {
  /** At least 1, times a weight. */
  complexity: number;
  /** Null if there was none. */
  reasoning: Effort | null;
}

export interface Score {
  /** Above 0, the action is large for its reasoning; below, the reasoning is long for its action. */
  residual: number;
  /** What the reasoning was measured in. Null if the action was compared with others that had none. */
  unit: 'tokens' | 'bytes' | null;
}

interface Trail {
  unit: Score['unit'];
  values: number[];
}

function logRatio({ complexity, reasoning }: Sample, unit: Score['unit']): number {
  return Math.log(complexity) - Math.log1p((unit && reasoning?.[unit]) ?? 0);
}

/** Scores each action against those before it, in the order given, and holds a few windows of numbers at most. */
export class Detector<Action extends Sample> {
  readonly #window: number;
  readonly #onScore: (action: Action, score: Score | undefined) => void;
  /** The first window has nothing before it, so it is held and scored against itself. */
  #opening: Action[] | undefined = [];
  readonly #tokens: Trail = { unit: 'tokens', values: [] };
  readonly #bytes: Trail = { unit: 'bytes', values: [] };
  /** Every entry has a byte count, so this serves while an action's own unit has too few peers. */
  readonly #allBytes: Trail = { unit: 'bytes', values: [] };
  readonly #recent: Sample[] = [];

  /** @param onScore gets no score for an action with too few to compare it with. */
  constructor(window: number, onScore: (action: Action, score: Score | undefined) => void) {
    this.#window = window;
    this.#onScore = onScore;
  }

  add(action: Action): void {
    if (this.#opening) this.#opening.push(action);
    else this.#onScore(action, this.#score(action));
    this.#remember(action);
    if (this.#opening?.length === this.#window) this.flush();
  }

  /** Call at the end, for a chain that is shorter than a window. */
  flush(): void {
    for (const action of this.#opening ?? []) this.#onScore(action, this.#score(action));
    this.#opening = undefined;
  }

  #remember(sample: Sample): void {
    const slide = <T>(list: T[], item: T): void => void (list.push(item) > this.#window && list.shift());
    slide(this.#recent, sample);
    if (!sample.reasoning) return;
    for (const { unit, values } of [this.#trailOf(sample.reasoning), this.#allBytes]) {
      slide(values, logRatio(sample, unit));
    }
  }

  #trailOf({ tokens }: Effort): Trail {
    return tokens === null ? this.#bytes : this.#tokens;
  }

  #score(sample: Sample): Score | undefined {
    const peers = this.#peersOf(sample);
    if (!peers) return undefined;
    const { mean, deviation } = baselineOf(peers.values);
    const residual = (logRatio(sample, peers.unit) - mean) / deviation;
    // No action is too small for no reasoning.
    return { residual: sample.reasoning ? residual : Math.max(residual, 0), unit: peers.unit };
  }

  #peersOf(sample: Sample): Trail | undefined {
    if (this.#recent.length < MIN_WINDOW) return undefined;
    if (!sample.reasoning) {
      const alike = this.#recent.filter(({ reasoning }) => !reasoning);
      if (alike.length >= ROUTINE_SHARE * this.#recent.length) {
        return { unit: null, values: alike.map((peer) => logRatio(peer, null)) };
      }
    }
    // Nothing is nothing in either unit, so such an action takes the one that was last in use.
    const reasoning = sample.reasoning ?? this.#recent.findLast((peer) => peer.reasoning)!.reasoning!;
    return [this.#trailOf(reasoning), this.#allBytes].find(({ values }) => values.length >= MIN_WINDOW);
  }
}
