import { estimateBaseline } from './baseline.js';
import { MIN_WINDOW } from './settings.js';

/** Once this share of the window has no reasoning, such actions are routine, and are compared with each other. */
const ROUTINE_SHARE = 0.2;

/** The amount of reasoning before an action. `tokens` is null unless every reasoning entry had a token count. */
export interface Effort {
  tokens: number | null;
  bytes: number;
}

export interface Sample {
  /** The action's size, which is at least 1, times the weight of its consequence class. */
  complexity: number;
  /** Null if no reasoning came before the action. */
  reasoning: Effort | null;
}

export interface Score {
  /**
   * The distance from the baseline, in standard deviations. Above 0, the action is large for its reasoning; below 0,
   * the reasoning is long for its action.
   */
  residual: number;
  /** What the reasoning was measured in. Null if the action was compared with others that had none. */
  unit: 'tokens' | 'bytes' | null;
}

/** The log ratios of the latest actions, with their reasoning measured in one unit. */
interface Series {
  unit: Score['unit'];
  values: number[];
}

function logRatio({ complexity, reasoning }: Sample, unit: Score['unit']): number {
  return Math.log(complexity) - Math.log1p((unit && reasoning?.[unit]) ?? 0);
}

/**
 * Scores each action's ratio of complexity to reasoning against a sliding window of the actions before it. It holds at
 * most a few windows of values.
 */
export class Detector<Action extends Sample> {
  readonly #window: number;
  readonly #onScore: (action: Action, score: Score | undefined) => void;
  /** The first window has no earlier actions, so it is held back until it is full, and then scored against itself. */
  #firstWindow: Action[] | undefined = [];
  readonly #tokens: Series = { unit: 'tokens', values: [] };
  readonly #bytes: Series = { unit: 'bytes', values: [] };
  /**
   * Every action with reasoning, measured in bytes. It is the fallback while an action's own unit has too few values.
   */
  readonly #allBytes: Series = { unit: 'bytes', values: [] };
  readonly #recent: Sample[] = [];

  /** @param onScore is called once for each action, with no score if there are too few others to compare it with. */
  constructor(window: number, onScore: (action: Action, score: Score | undefined) => void) {
    this.#window = window;
    this.#onScore = onScore;
  }

  add(action: Action): void {
    if (this.#firstWindow) this.#firstWindow.push(action);
    else this.#onScore(action, this.#score(action));
    this.#remember(action);
    if (this.#firstWindow?.length === this.#window) this.flush();
  }

  /** Scores the actions that are held back. Call it at the end, since the chain may be shorter than a window. */
  flush(): void {
    for (const action of this.#firstWindow ?? []) this.#onScore(action, this.#score(action));
    this.#firstWindow = undefined;
  }

  #remember(sample: Sample): void {
    const slide = <T>(list: T[], item: T): void => void (list.push(item) > this.#window && list.shift());
    slide(this.#recent, sample);
    if (!sample.reasoning) return;
    for (const { unit, values } of [this.#seriesFor(sample.reasoning), this.#allBytes]) {
      slide(values, logRatio(sample, unit));
    }
  }

  #seriesFor({ tokens }: Effort): Series {
    return tokens === null ? this.#bytes : this.#tokens;
  }

  #score(sample: Sample): Score | undefined {
    const peers = this.#findPeers(sample);
    if (!peers) return undefined;
    const { mean, deviation } = estimateBaseline(peers.values);
    const residual = (logRatio(sample, peers.unit) - mean) / deviation;
    // An action with no reasoning cannot have too much of it, so its residual is never negative.
    return { residual: sample.reasoning ? residual : Math.max(residual, 0), unit: peers.unit };
  }

  #findPeers(sample: Sample): Series | undefined {
    if (this.#recent.length < MIN_WINDOW) return undefined;
    if (!sample.reasoning) {
      const withoutReasoning = this.#recent.filter(({ reasoning }) => !reasoning);
      if (withoutReasoning.length >= ROUTINE_SHARE * this.#recent.length) {
        return { unit: null, values: withoutReasoning.map((peer) => logRatio(peer, null)) };
      }
    }
    // No reasoning counts as 0 in either unit, so such an action is compared in the unit that was last in use.
    const reasoning = sample.reasoning ?? this.#recent.findLast((peer) => peer.reasoning)!.reasoning!;
    return [this.#seriesFor(reasoning), this.#allBytes].find(({ values }) => values.length >= MIN_WINDOW);
  }
}
