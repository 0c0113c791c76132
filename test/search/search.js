// Holds the verifier against the truth in every small world.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { gatherBundle } from '../../dist/src/client/bundle.js';
import { checkWithNode } from '../../dist/src/crypto/ed25519.js';
import { finder } from '../proofs/verdict/servers.js';
import { ROOT } from '../support/commands.js';
import { Random } from '../support/random.js';
import { FILES, folderOf, FOLDERS, LATER_FILES } from './handed.js';
import { advisedOptions, findViolation, findWrongExpiry } from './truth.js';
import {
  BEHAVIOURS,
  castsOf,
  DAY,
  HISTORIES,
  isPossible,
  KEEPERS,
  LISTS,
  NONCE,
  NOW,
  POLICIES,
  product,
  sourcesOf,
} from './worlds.js';

const OF_ROSTERS = ['omits a chain', 'invents a chain'];
const IN_FOLDERS = [
  'honest',
  'silent',
  'joined on day 38',
  'answer of day 25',
  'hides anchors',
  'dates all early',
  ...OF_ROSTERS,
];

function worldsOf(behaviours, choices) {
  const rest = product({ channel: ['live', 'bundle'], ...choices });
  return [...castsOf(behaviours)].flatMap((cast) => rest.map((world) => ({ ...cast, ...world }))).filter(isPossible);
}

export const chainWorlds = () =>
  worldsOf(
    Object.keys(BEHAVIOURS).filter((name) => !OF_ROSTERS.includes(name)),
    {
      history: Object.keys(HISTORIES),
      log: ['silent', 'clock 9 days slow'],
      asOf: [undefined, 15 * DAY, 27 * DAY, 35 * DAY],
      file: Object.keys(FILES),
    },
  );

export const periodWorlds = () =>
  worldsOf(
    Object.keys(BEHAVIOURS).filter((name) => !OF_ROSTERS.includes(name)),
    { history: ['timely'], log: ['silent'], since: [15 * DAY, 25 * DAY], file: Object.keys(LATER_FILES) },
  );

export const folderWorlds = () =>
  worldsOf(IN_FOLDERS, {
    history: ['timely'],
    log: ['silent'],
    asOf: [undefined, 27 * DAY, 35 * DAY],
    ...Object.fromEntries(Object.entries(FOLDERS).map(([part, choices]) => [part, Object.keys(choices)])),
  });

export function keeperWorlds() {
  const [keepers, log] = [Object.keys(KEEPERS), ['serves leaves']];
  const all = ['honest', 'silent', 'joined on day 38', ...keepers];
  const asOf = [undefined, 15 * DAY, 27 * DAY, 35 * DAY];
  const folders = Object.fromEntries(Object.entries(FOLDERS).map(([part, choices]) => [part, Object.keys(choices)]));
  return [
    worldsOf(all, { history: Object.keys(HISTORIES), log, asOf, file: Object.keys(FILES) }),
    worldsOf(all, { history: ['timely'], log, since: [15 * DAY, 25 * DAY], file: Object.keys(LATER_FILES) }),
    worldsOf(['silent', keepers[0], keepers.at(-1)], {
      history: ['timely'],
      log,
      asOf: asOf.toSpliced(1, 1),
      ...folders,
    }),
  ]
    .flat()
    .filter(({ mirrors }) => mirrors.some((one) => one in KEEPERS));
}

/** Folders whose servers give status lists. There are too many such worlds to try all, so these are drawn at random. */
export function listWorlds() {
  const random = new Random(1);
  const keyOf = (choices) => random.pick(Object.keys(choices));
  const behaviours = [...Object.keys(BEHAVIOURS), ...Array(8).fill('honest'), 'keeps checkpoints'];
  const draw = () => {
    const policy = keyOf(POLICIES);
    const mirrors = POLICIES[policy].names.map(() => random.pick(behaviours));
    return {
      policy,
      mirrors,
      lists: keyOf(LISTS),
      channel: random.pick(['live', 'bundle']),
      history: keyOf(HISTORIES),
      log: mirrors.some((one) => one in KEEPERS) ? 'serves leaves' : random.pick(['silent', 'clock 9 days slow']),
      asOf: random.pick([undefined, undefined, 27 * DAY, 35 * DAY]),
      since: random.pick([undefined, undefined, 15 * DAY, 25 * DAY]),
      chain: random.chance(0.4) ? 'whole' : keyOf(FOLDERS.chain),
      rest: random.chance(0.4) ? Object.keys(FOLDERS.rest)[0] : keyOf(FOLDERS.rest),
    };
  };
  return Array.from({ length: 20_000 }, draw).filter(isPossible);
}

/** The model's witnesses have no HTTP status with which to say that they keep only checkpoints. */
const scans = ({ log }) => log === 'serves leaves';

const checked = new Map();
function signatureCheck(signature, message, key) {
  const id = key.id + Buffer.concat([signature, message]).toString('latin1');
  return checked.get(id) ?? checked.set(id, checkWithNode(signature, message, key)).get(id);
}

const bundles = new Map();
function bundleOf(world, findSource) {
  const { policy, mirrors, history, log, lists } = world;
  const key = [policy, mirrors, history, log, lists].join();
  const options = {
    policy: POLICIES[policy].policy,
    findSource,
    signatureCheck,
    nonce: NONCE,
    tenant: 'acme',
    scan: scans(world),
    listsAbove: lists && 0,
  };
  return bundles.get(key) ?? bundles.set(key, gatherBundle(options)).get(key);
}

/** @param root the package whose verifier is searched, which may be a sabotaged copy. */
export async function loadVerifier(root = ROOT) {
  const load = (path) => import(pathToFileURL(join(root, 'dist', path)));
  const [{ verifyWith }, { auditWith }, { StatusClient }] = await Promise.all(
    ['proofs/verify.js', 'proofs/audit.js', 'src/client/status-client.js'].map(load),
  );
  return async (world, handed, further) => {
    const findSource = finder(sourcesOf(world));
    const { policy } = POLICIES[world.policy];
    const bundle = world.channel === 'bundle' ? (await bundleOf(world, findSource)).file : undefined;
    const options = { policy, tenant: 'acme', asOf: world.asOf, since: world.since, bundle, ...further };
    const collect = () => new StatusClient({ policy, findSource, nonce: NONCE, scan: scans(world), signatureCheck });
    if (world.file) {
      return verifyWith(collect, [Buffer.from(handed.text)], { ...options, chain: 'ach_1' }, { signatureCheck });
    }
    const files = Object.entries(handed.files).map(([path, text]) => ({ path, open: () => [Buffer.from(text)] }));
    return auditWith(collect, { files }, { ...options, signatureCheck });
  };
}

export const handedIn = (world) =>
  (world.file ? (FILES[world.file] ?? LATER_FILES[world.file]) : (history) => folderOf(world, history))(
    HISTORIES[world.history],
  );

/** With status lists, the whole report must be the one that is given without. The other worlds hold that to the truth. */
async function compareWithSingles(verify, world, handed, report) {
  const alone = await verify({ ...world, lists: undefined }, handed);
  return isDeepStrictEqual(report, alone) ? undefined : `wrong report: without lists it says "${alone.detail}"`;
}

async function examine(verify, world) {
  const handed = handedIn(world);
  const report = await verify(world, handed);
  if (world.lists) return { report, violation: await compareWithSingles(verify, world, handed, report) };
  const violation = handed.absent
    ? findWrongExpiry(world, handed, report)
    : findViolation(world, handed, report, report.chains?.[0]);
  if (violation) return { report, violation };
  for (const options of advisedOptions(report)) {
    const after = await verify(world, handed, options);
    const isSame = after.reason === report.reason && after.detail === report.detail;
    const fails = after.verdict === 'failed' && !options.exclude;
    if (isSame || fails) return { report, violation: `the advice ${JSON.stringify(options)} gives ${after.reason}` };
  }
  return { report };
}

/** Stops at the first violation. @returns how often each outcome came, and that violation. */
export async function search(verify, worlds) {
  const [outcomes, now] = [new Map(), Date.now];
  Date.now = () => 1000 * NOW;
  try {
    for (const world of worlds) {
      const { report, violation } = await examine(verify, world);
      if (violation) return { outcomes, violation, world, detail: report.detail };
      const outcome = report.reason ?? report.verdict;
      outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
    }
    return { outcomes };
  } finally {
    Date.now = now;
  }
}
