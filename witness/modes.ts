/** A `mirror` keeps every leaf and signs statuses. A `checkpoint` witness keeps only the latest checkpoint. */
export const MODES = ['mirror', 'checkpoint'] as const;
export type Mode = (typeof MODES)[number];
