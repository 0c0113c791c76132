export interface DivergenceSettings {
  /** How many earlier actions an action is compared with. */
  window: number;
  /** In standard deviations. */
  threshold: number;
  /** Weights by consequence class. */
  sensitivity: ReadonlyMap<string, number>;
}

/** Fewer actions than this say too little about what is usual. */
export const MIN_WINDOW = 20;
export const MAX_WINDOW = 1000;

/** A class that nobody has weighed counts as consequential. */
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
