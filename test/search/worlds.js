// Small worlds whose truth is known: when each anchor was made, what each mirror says, and what the auditor is handed.
import { encodeCbor } from '../../dist/proofs/cbor.js';
import { parsePolicy } from '../../dist/proofs/index.js';
import { parsePlainCbor } from '../../dist/proofs/plain-cbor.js';
import { anchorsOf, claiming, KEYS, tagOf } from '../proofs/verdict/servers.js';
import { cosignedAt, down, lineLeavesOf, LINES, server } from '../proofs/verdict/tenant.js';
import { aatRecord, linkAat } from '../support/chains.js';

export const DAY = 86_400;
export const NOW = 40 * DAY;
export const NONCE = '0123456789abcdef';

/** The chain has four records and anchors at 1, 3 and 4. A log file, `app.log`, is first anchored on day 30. */
function historyOf(claimedOn, anchoredOn) {
  const records = linkAat(claimedOn.map((day, at) => aatRecord(at + 1, claiming(day * DAY - 60))));
  const anchors = anchorsOf([1, 3, 4], { records }).map((anchor, at) => {
    return { ...anchor, tag: tagOf('ach_1'), time: anchoredOn[at] * DAY };
  });
  const [log] = lineLeavesOf('app.log', [LINES.length]);
  return { records, anchors, leaves: [...anchors, { ...log, time: 30 * DAY }] };
}

export const HISTORIES = {
  timely: historyOf([10, 19, 20, 30], [10, 20, 30]),
  adopted: historyOf([1, 2, 3, 30], [10, 11, 30]),
  backdated: historyOf([10, 12, 12, 30], [10, 20, 30]),
};

const until = (day) => (leaves) => leaves.filter(({ time }) => time <= day * DAY);
const dating = (date) => (leaves) => leaves.map((leaf) => ({ ...leaf, time: date(leaf.time / DAY) * DAY }));

/**
 * What a server may do. `has` gives the leaves that it truly holds, with the times at which it took them, and `shows`
 * those that it admits to. `lies` is `early` if it dates an anchor before it was made.
 */
export const BEHAVIOURS = {
  honest: {},
  silent: { isSilent: true },
  'joined on day 25': { has: dating((day) => Math.max(day, 25)), joined: 25 * DAY },
  'joined on day 38': { has: dating(() => 38), joined: 38 * DAY },
  // A log can show a new mirror an old checkpoint first.
  'joined on day 38, and does not know': { has: dating(() => 38), joined: 38 * DAY, saysJoined: 0 },
  'stuck since day 25': { has: until(25) },
  // The maker of a bundle can do these three to any honest mirror.
  'timeline left out': { hasNoTimeline: true },
  'answer of day 25': { shows: until(25), answersAt: 25 * DAY },
  'answer of day 5': { shows: until(5), answersAt: 5 * DAY },
  'hides anchors': { shows: until(25), lies: 'late' },
  'dates all late': { shows: dating((day) => (day > 10 ? 39 : day)), lies: 'late' },
  'dates all early': { shows: dating((day) => Math.min(day, 12)), lies: 'early' },
  'clock 9 days fast': { shows: dating((day) => day + 9), answersAt: NOW + 9 * DAY, lies: 'late' },
  'clock 9 days slow': { shows: dating((day) => day - 9), answersAt: NOW - 9 * DAY, lies: 'early' },
  'omits a chain': { lists: (tags) => tags.slice(0, 1), lies: 'late' },
  'invents a chain': { lists: (tags) => [...tags, tagOf('invented')], lies: 'late' },
};

/** Just before and at each anchor, and at each time that is asked about. */
const KEPT_DAYS = [1, 9.9, 10, 10.9, 11, 15, 19.9, 20, 25, 27, 29.9, 30, 35, 38];
const keeper = (isKept, more) => ({ keeps: KEPT_DAYS.filter(isKept).map((day) => Math.round(day * DAY)), ...more });

/** Witnesses that keep only checkpoints. `keeps` has the times of those that the log hands out. */
export const KEEPERS = {
  'keeps checkpoints': keeper(() => true),
  'keeps checkpoints since day 38': keeper((day) => day >= 38, BEHAVIOURS['joined on day 38']),
  'keeps checkpoints, and shows that of day 25': keeper((day) => day <= 25, BEHAVIOURS['answer of day 25']),
  'keeps checkpoints, withheld before day 20': keeper((day) => day >= 20, { hasNoTimeline: true }),
  'keeps checkpoints, withheld from day 2 to 19': keeper((day) => day < 2 || day > 19, { hasNoTimeline: true }),
  'keeps checkpoints, withheld after day 19': keeper((day) => day < 19, { hasNoTimeline: true }),
};
const ALL = { ...BEHAVIOURS, ...KEEPERS };

const partsOf = async (answer) => parsePlainCbor(await answer, 'the list');

/**
 * How the servers give status lists. `anchors` is the most that they list of a chain. With `answer`, the lists of the
 * mirror `a` are false, and nothing else is. That function gets what was asked, and a way to ask that mirror
 * as if it held other leaves.
 */
export const LISTS = {
  'with all anchors': { anchors: 16 },
  'with single anchors': { anchors: 1 },
  'from one mirror': { anchors: 16, only: 'a' },
  'of day 25, replayed': { anchors: 16, answer: (tags, _nonce, holding) => holding(until(25))(tags, 'f'.repeat(16)) },
  'that leave out a chain': { anchors: 16, answer: (tags, nonce, holding) => holding()(tags.slice(1), nonce) },
  'of other chains': {
    anchors: 16,
    answer: (tags, nonce, holding) => holding()(tags.with(0, tagOf('other').toString('hex')), nonce),
  },
  'with an anchor that is not in the tree': {
    anchors: 16,
    async answer(tags, nonce, holding) {
      const invented = { ...anchorsOf([9])[0], tag: tagOf('ach_1'), time: 30 * DAY };
      const [, checkpoint] = await partsOf(holding()(tags, nonce));
      const [note, , ...proof] = await partsOf(holding((leaves) => [...leaves, invented])(tags, nonce));
      const lines = note.split('\n\n')[0].split('\n');
      const text = `${lines.toSpliced(1, 3, ...checkpoint.split('\n', 3)).join('\n')}\n`;
      return encodeCbor([`${text}\n${KEYS.a.sign(text)}`, checkpoint, ...proof]);
    },
  },
  'with the proof of an earlier anchor': {
    anchors: 16,
    async answer(tags, nonce, holding) {
      const [note, checkpoint] = await partsOf(holding()(tags, nonce));
      // A leaf with no tag stays in the tree, and belongs to no chain.
      const hiding = (leaves) => leaves.map((one) => (one.length === 4 ? { ...one, tag: undefined } : one));
      return encodeCbor([note, checkpoint, ...(await partsOf(holding(hiding)(tags, nonce))).slice(2)]);
    },
  },
};

/** `quorum` is the model's own reading of the policy. */
function policyOf(names, rule, quorum) {
  const witnesses = [...names].map((name) => `witness ${name} ${KEYS[name].witnessVkey}\n`).join('');
  return { names: [...names], quorum, policy: parsePolicy(`log ${KEYS.log.logVkey}\n${witnesses}${rule}\n`) };
}

export const POLICIES = {
  'a, with b listed': policyOf('ab', 'quorum a', (names) => names.includes('a')),
  'any of 2': policyOf('ab', 'group g any a b\nquorum g', (names) => names.length >= 1),
  'all of 2': policyOf('ab', 'group g all a b\nquorum g', (names) => names.length >= 2),
  '2 of 3': policyOf('abc', 'group g 2 a b c\nquorum g', (names) => names.length >= 2),
};

/** Every way to give the policy's mirrors these behaviours. Where they count alike, their order does not matter. */
export function* castsOf(behaviours) {
  for (const [policy, { names }] of Object.entries(POLICIES)) {
    const extend = (cast) => {
      const from = policy === 'a, with b listed' || cast.length === 0 ? 0 : behaviours.indexOf(cast.at(-1));
      return behaviours.slice(from).map((next) => [...cast, next]);
    };
    for (const mirrors of names.reduce((casts) => casts.flatMap(extend), [[]])) yield { policy, mirrors };
  }
}

export function product(choices) {
  return Object.entries(choices).reduce(
    (worlds, [name, values]) => worlds.flatMap((world) => values.map((value) => ({ ...world, [name]: value }))),
    [{}],
  );
}

/** What the model knows of a world's mirrors. */
export function mirrorsOf({ history, policy, mirrors }) {
  return mirrors.map((behaviour, at) => {
    const { has = (leaves) => leaves, answersAt = NOW, joined = 0, ...rest } = ALL[behaviour];
    return { name: POLICIES[policy].names[at], had: has(HISTORIES[history].leaves), answersAt, joined, ...rest };
  });
}

const sources = new Map();

/** Signing is most of what a world costs, so each answer is made once. */
function sourceOf(history, name, behaviour, cosigners, listing) {
  const key = [history, name, behaviour, listing, cosigners].join();
  if (sources.has(key)) return sources.get(key);
  const { has = (all) => all, shows = (all) => all, answersAt = NOW, joined, lists, ...does } = ALL[behaviour];
  const { anchors, only = name, answer } = LISTS[listing] ?? {};
  const holding = (change = (all) => all) =>
    server(name, change(shows(has(HISTORIES[history].leaves))), {
      time: answersAt,
      joined: does.saysJoined ?? joined,
      lists,
      cosigners,
      cosignedAt: NOW,
      listedAnchors: anchors && only === name ? (does.hasNoTimeline ? 0 : anchors) : undefined,
    });
  const source = holding();
  if (answer && name === 'a') source.statuses = (...asked) => answer(...asked, (change) => holding(change).statuses);
  const answers = new Map();
  const once = ([route, answer]) => [
    route,
    (subject, ...rest) => {
      const query = JSON.stringify([route, [...subject], rest]);
      return answers.get(query) ?? answers.set(query, answer(subject, ...rest)).get(query);
    },
  ];
  const routes = { ...Object.fromEntries(Object.entries(source).map(once)), tile: source.tile };
  if (does.keeps) {
    const kept = cosignedAt(name, has(HISTORIES[history].leaves), does.keeps);
    return sources.set(key, { status: down, roster: down, checkpoint: source.checkpoint, kept }).get(key);
  }
  sources.set(key, does.isSilent ? undefined : { ...routes, ...(does.hasNoTimeline && { timeline: down }) });
  return sources.get(key);
}

export function sourcesOf(world) {
  const { history, log, mirrors, lists } = world;
  const modelled = mirrorsOf(world);
  const cosigners = modelled
    .filter(({ had }) => had.length === HISTORIES[history].leaves.length)
    .map(({ name }) => name);
  const witnesses = modelled.map(({ name }, at) => [name, sourceOf(history, name, mirrors[at], undefined, lists)]);
  const checkpoints = witnesses.flatMap(([, source]) => source?.kept ?? []);
  const ofLeaves = () => ({
    status: down,
    roster: down,
    tile: sourceOf(history, 'log', 'honest', []).tile,
    cosigned: async () => ({ checkpoints }),
  });
  return {
    log: log === 'serves leaves' ? ofLeaves() : sourceOf(history, 'log', log, cosigners, lists),
    ...Object.fromEntries(witnesses),
  };
}

/** An old answer passes only in a bundle, and only if the auditor chose no nonce. */
export const isPossible = ({ channel, mirrors }) =>
  channel === 'bundle' || !mirrors.some((one) => one.startsWith('answer of'));
