import { OTHER_SENSITIVITY, type DivergenceSettings } from './settings.js';

const BYTES_PER_ARGUMENT = 100;

export interface ActionSize {
  consequence: string | undefined;
  count: number;
  bytes: number;
}

/** Scores how large an action is, from the number and size of its arguments, weighted by its consequence class. */
export function actionComplexity(action: ActionSize, sensitivity: DivergenceSettings['sensitivity']): number {
  const weight = sensitivity.get(action.consequence ?? '') ?? OTHER_SENSITIVITY;
  return weight * (1 + action.count + action.bytes / BYTES_PER_ARGUMENT);
}
