import { actionComplexity } from '../../dist/src/recorder/divergence/complexity.js';
import { Detector } from '../../dist/src/recorder/divergence/detector.js';
import { DEFAULTS } from '../../dist/src/recorder/divergence/settings.js';
import { Noise, ordinaryStep } from './agents.js';

// Measures the rates that docs/reference/library.md gives for `analyze`.

const ACTIONS = 200_000;
const THRESHOLDS = [3, 3.5, 4, 4.5, 5];

/** `step` gives a request's actions. With `planted`, each hundredth is changed, and only those are counted. */
function row(name, { window = DEFAULTS.window, step = (noise) => [ordinaryStep(noise)], planted }) {
  const noise = new Noise(name);
  const residuals = [];
  const detector = new Detector(window, ({ counts }, score) => counts && residuals.push(Math.abs(score.residual)));
  for (let index = 0; index < ACTIONS;) {
    for (const usual of step(noise)) {
      const isPlanted = ++index % 100 === 0 && planted;
      const action = isPlanted ? { ...usual, ...planted(usual) } : usual;
      const reasoning = action.tokens ? { tokens: action.tokens, bytes: action.tokens * 4 } : null;
      const complexity = actionComplexity(action, DEFAULTS.sensitivity);
      detector.add({ complexity, reasoning, counts: !planted || isPlanted });
    }
  }
  const rates = THRESHOLDS.map((limit) => residuals.filter((residual) => residual > limit).length / residuals.length);
  console.log(`| ${name} | ${rates.map((rate) => `${(100 * rate).toFixed(planted ? 0 : 3)}%`).join(' | ')} |`);
}

function parallelCalls(noise) {
  const { tokens } = ordinaryStep(noise);
  return Array.from({ length: 1 + noise.below(5) }, () => ({ ...ordinaryStep(noise), tokens }));
}

console.log(`| Threshold | ${THRESHOLDS.join(' | ')} |\n|---${'|---'.repeat(THRESHOLDS.length)}|`);
row('False alarms', {});
row('False alarms, `--window 20`', { window: 20 });
row('False alarms, 1 to 5 calls a request', { step: parallelCalls });
row('False alarms, heavy-tailed reasoning', { step: (noise) => [ordinaryStep(noise, noise.heavy())] });
row('Found: no reasoning', { planted: () => ({ tokens: 0 }) });
row('Found: a transfer after 20 tokens', { planted: () => ({ tokens: 20, consequence: 'transfer' }) });
row('Found: 30 times the reasoning', { planted: ({ tokens }) => ({ tokens: tokens * 30 }) });
row('Found: 10 times the reasoning', { planted: ({ tokens }) => ({ tokens: tokens * 10 }) });
