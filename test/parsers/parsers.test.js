import { InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import t from 'tap';
import { AnchorlogError } from '../../dist/proofs/errors.js';
import { Problem } from '../../dist/src/service/http/problem.js';
import { sized } from '../runner/modes.js';
import { inputsFrom } from './inputs.js';
import { PARSERS } from './parsers.js';

const RUNS = Number(process.env.ANCHORLOG_PARSER_RUNS ?? sized(t, 'most random inputs', { short: 60, full: 400 }));
const TYPED = [AnchorlogError, Problem, InvalidArgumentError];

async function isTaken(parse, bytes) {
  try {
    const value = await parse(bytes);
    return value !== undefined && value?.refusal === undefined;
  } catch (error) {
    if (TYPED.some((type) => error instanceof type)) return false;
    throw error;
  }
}

for (const [name, { parse, samples, isSlow }] of Object.entries(PARSERS)) {
  t.test(`${name}: any bytes give a value or a typed error`, async (t) => {
    for (const sample of samples) t.ok(await isTaken(parse, sample), 'the sample is valid');
    let refused = 0;
    const property = fc.asyncProperty(inputsFrom(samples), async (bytes) => {
      if (!(await isTaken(parse, bytes))) refused++;
    });
    const { failed, errorInstance, counterexample } = await fc.check(property, {
      seed: 1,
      numRuns: isSlow ? Math.ceil(RUNS / 4) : RUNS,
      endOnFailure: true,
    });
    t.notOk(failed, 'nothing else is thrown', {
      thrown: errorInstance?.stack,
      input: counterexample?.[0].toString('hex', 0, 200),
    });
    t.ok(refused > 0, 'some were refused');
  });
}
