import { z } from 'zod';
import { malformed, quote } from '../../proofs/errors.js';
import { readJsonFile } from '../files/json-file.js';
import { failurePolicySchema, label } from '../recorder/options.js';

const FORMAT = 'anchorlog/coverage/v1';

const rule = { consequence: label, onFailure: failurePolicySchema, retries: z.int().min(0) };

const coverageSchema = z.strictObject({
  format: z.literal(FORMAT, `expected "${FORMAT}", as recorder.coverage() and "mcp --coverage" give it`),
  chain: label,
  profile: z.enum(['aat-ref-1', 'nhe-1']),
  tools: z
    .array(z.strictObject({ name: label, verb: label, ...rule }))
    .refine((tools) => new Set(tools.map(({ name }) => name)).size === tools.length, 'two tools have the same name'),
  /** The rule for any tool that is not listed. Only the MCP proxy has one. */
  default: z.strictObject(rule).optional(),
  /** Where calls are reported after the fact. Only a gateway has this. */
  observed: z.strictObject({ sources: z.array(label), guarded: z.literal(false) }).optional(),
});

/** A list of the tools that are recorded on one chain, and what each does when no receipt comes. */
export type CoverageMap = z.output<typeof coverageSchema>;

export async function readCoverage(paths: readonly string[]): Promise<CoverageMap[]> {
  const maps: CoverageMap[] = [];
  for (const path of paths) {
    const map = await readJsonFile(path, coverageSchema);
    if (maps.some(({ chain }) => chain === map.chain)) {
      throw malformed(`${path} is a second coverage map of the chain ${quote(map.chain)}`);
    }
    maps.push(map);
  }
  return maps;
}
