import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AnchorlogError } from '../../proofs/errors.js';
import { AAT } from '../../proofs/profiles/aat.js';
import { Client } from '../client/client.js';
import { Recorder } from '../recorder/recorder.js';
import type { PackageFiles } from './folder.js';
import { jsonLines, relink, sampleChain, type SampleRecord } from './sample-chain.js';
import { SampleVerifier } from './sample-verifier.js';
import type { ScratchLog, ScratchToken } from './scratch.js';
import type { Facts, Test } from './test-runner.js';

const [TENANT, OTHER_TENANT, CHAIN] = ['acme', 'globex', 'orders'];
const ANCHORED_LENGTHS = [2, 4, 6];

interface NegativeFixture {
  log: ScratchLog;
  files: PackageFiles;
  writer: ScratchToken;
  verifier: SampleVerifier;
  original: SampleRecord[];
  /** The other tenant's anchored chain of the same name. */
  foreign: SampleRecord[];
}

async function anchorSample(log: ScratchLog, writer: ScratchToken, tenant: string): Promise<SampleRecord[]> {
  const records = sampleChain(tenant, CHAIN);
  const heads = ANCHORED_LENGTHS.map((length) => ({ length, head: records[length - 1]!.hash }));
  await new Client({ ...writer, policy: log.policy }).anchor(
    heads.map((head, index) => ({ chain: CHAIN, profile: AAT, ...head, after: heads[index - 1] ?? null })),
  );
  return records;
}

export async function createNegativeFixture(log: ScratchLog, files: PackageFiles): Promise<NegativeFixture> {
  const writer = await log.grant(TENANT);
  const original = await anchorSample(log, writer, TENANT);
  const foreign = await anchorSample(log, await log.grant(OTHER_TENANT), OTHER_TENANT);
  return { log, files, writer, original, foreign, verifier: await SampleVerifier.open(log, files, TENANT, CHAIN) };
}

const verified = (covered: number): Facts => ({ verdict: 'verified', covered });
const failed = (reason: string, record: number): Facts => ({ verdict: 'failed', reason, record });
const LOOKS_SOUND = { verdict: 'unconfirmed', reason: 'no-policy' };

/**
 * Makes a test that verifies the original chain as its control, and a tampered copy as its attack.
 * @param alone the expected result with no policy, if it differs from `expected`.
 */
function tamperingTest(
  id: string,
  title: string,
  what: string,
  mutate: (fixture: NegativeFixture) => SampleRecord[],
  expected: Facts,
  alone = expected,
): Test<NegativeFixture> {
  return {
    id,
    title,
    async run(checklist, fixture) {
      const { verifier, original } = fixture;
      const untouched = { name: 'original', what: 'The untouched chain', text: jsonLines(original) };
      await verifier.verify(checklist, 'control', { ...untouched, expected: verified(original.length) });
      await verifier.verify(checklist, 'attack', {
        name: id,
        what,
        text: jsonLines(mutate(fixture)),
        expected,
        alone,
      });
    },
  };
}

function withDecisionAllow(record: SampleRecord): SampleRecord {
  return { ...record, authority: { ...(record.authority as object), decision: 'allow' } };
}

function boundaryCheck(recorder: Recorder, tools: object): Facts {
  try {
    recorder.assertGuarded(tools);
    return { refused: false };
  } catch (error) {
    if (error instanceof AnchorlogError && error.code === 'unguarded') return { refused: true };
    throw error;
  }
}

/**
 * No chain can reveal an event that was never logged. So this test checks that the report warns of that limit, and that
 * `assertGuarded` finds the tool that has no guard.
 */
const omission: Test<NegativeFixture> = {
  id: '7-omit-an-event',
  title: 'Omit an event before logging (no chain can show this; the boundary check must)',
  async run(checklist, { log, files, writer: { url, token } }) {
    const [file, chain] = [join(log.folder, 'tools.jsonl'), 'tools'];
    const recorder = await Recorder.open({
      file,
      chain,
      log: { url, token, policy: log.policy },
      receiptTimeoutMs: 30_000,
      actor: { type: 'agent', id: 'agt_1' },
      onBehalfOf: { type: 'organization', id: 'org_1' },
    });
    const ran: string[] = [];
    const refund = recorder.guard({ name: 'refund', consequence: 'transfer' }, () => void ran.push('refund'));
    const erase = (): void => void ran.push('erase');
    try {
      await refund();
      erase();
      checklist.control(
        'assertGuarded, given the guarded tool',
        { refused: false },
        boundaryCheck(recorder, { refund }),
      );
      checklist.attack(
        'assertGuarded, given both tools',
        { refused: true },
        boundaryCheck(recorder, { refund, erase }),
      );
    } finally {
      await recorder.close();
    }

    const text = await readFile(file, 'utf8');
    const toolFacts = (tool: string): Facts => ({ ran: ran.includes(tool), recorded: text.includes(`"tool/${tool}"`) });
    checklist.control('A call of the guarded tool', { ran: true, recorded: true }, toolFacts('refund'));
    checklist.attack('A call of the tool with no guard', { ran: true, recorded: false }, toolFacts('erase'));
    const expected = { verdict: 'verified', warns_of_omissions: true };
    const verifier = await SampleVerifier.open(log, files, TENANT, chain);
    await verifier.verify(checklist, 'attack', {
      name: omission.id,
      what: 'The chain that lacks that call',
      text,
      expected,
    });
  },
};

export const NEGATIVE_TESTS: readonly Test<NegativeFixture>[] = [
  tamperingTest(
    '1-edit-a-field',
    'Edit a field',
    'Record 3 changed from "deny" to "allow"',
    ({ original }) => original.with(2, withDecisionAllow(original[2]!)),
    failed('digest-mismatch', 3),
  ),
  tamperingTest(
    '2-delete-a-record',
    'Delete a record in the middle',
    'Record 3 removed',
    ({ original }) => original.toSpliced(2, 1),
    failed('sequence-mismatch', 3),
  ),
  tamperingTest(
    '3-insert-a-record',
    'Insert a record in the middle',
    'A well-linked record put in at 3, and the rest renumbered',
    ({ original }) => [
      ...relink([...original.slice(0, 2), withDecisionAllow(original[2]!)]),
      ...original.slice(2).map((record, index) => ({ ...record, sequence: index + 4 })),
    ],
    failed('link-mismatch', 4),
  ),
  tamperingTest(
    '4-reorder-two-records',
    'Reorder two records',
    'Records 3 and 4 swapped',
    ({ original }) => original.with(2, original[3]!).with(3, original[2]!),
    failed('sequence-mismatch', 3),
  ),
  tamperingTest(
    '5-truncate-the-tail',
    'Cut off the tail',
    'The chain cut back to its anchor at record 4',
    ({ original }) => original.slice(0, 4),
    failed('truncated', 5),
    LOOKS_SOUND,
  ),
  tamperingTest(
    '6-replace-the-chain',
    'Replace the whole chain',
    'Every record given another actor, and every hash made anew',
    ({ original }) => relink(original.map((record) => ({ ...record, actor: { type: 'agent', id: 'agt_2' } }))),
    failed('replaced', 2),
    LOOKS_SOUND,
  ),
  omission,
  tamperingTest(
    '8-copy-to-another-tenant',
    'Copy a valid record to another tenant',
    "Record 3 taken from another tenant's chain of the same name, and every hash made anew",
    ({ original, foreign }) => relink(original.with(2, foreign[2]!)),
    failed('chain-mismatch', 3),
  ),
];
