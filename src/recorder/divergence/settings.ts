export interface DivergenceSettings {
  /** How many earlier actions an action is compared with. */
  window: number;
  /** An action is flagged if it is more than this many standard deviations from the baseline. */
  threshold: number;
  /** Weights by consequence class. */
  sensitivity: ReadonlyMap<string, number>;
}

/** Fewer actions than this say too little about what is usual. */
export const MIN_WINDOW = 20;
export const MAX_WINDOW = 1000;

/** The weight of a consequence class that has none set. It is high, since an unknown class may be consequential. */
export const OTHER_SENSITIVITY = 4;

export const DEFAULTS: DivergenceSettings = {
  window: 100,
  threshold: 4,
  sensitivity: new Map([
    ['read', 1],
    ['write', 2],
    ['transfer', 4],
    ['commitment', 4],
    ['permission', 4],
    ['person', 4],
  ]),
};
