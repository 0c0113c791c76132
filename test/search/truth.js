// What a verdict may say of a world. It follows from the promises alone, and shares no code with the verifier.
import { HISTORIES, mirrorsOf, NOW, POLICIES } from './worlds.js';

const HONEST = ['honest', 'keeps checkpoints'];
const timeText = (time) => new Date(1000 * time).toISOString().replace('.000', '');
const namesOf = (mirrors) => mirrors.map(({ name }) => name);
const timeOf = ({ had }, anchor) => had.find(({ leaf }) => leaf === anchor.leaf)?.time ?? Infinity;

/** Why `verified` is wrong for records that lack this anchor, if it is. */
function wrongToLack(world, anchor) {
  const horizon = world.asOf ?? NOW;
  const mirrors = mirrorsOf(world);
  const having = mirrors.filter((mirror) => timeOf(mirror, anchor) <= horizon);
  const answering = mirrors.filter(({ isSilent, answersAt }) => !isSilent && answersAt >= horizon);
  if (having.some((mirror) => !mirror.lies && !mirror.hasNoTimeline && answering.includes(mirror))) {
    return 'an honest mirror that had the anchor answered';
  }
  if (mirrors.some(({ lies }) => lies)) return undefined;
  if (POLICIES[world.policy].quorum(namesOf(having))) return 'a quorum had the anchor, and nobody lied';
  const isUnknown = anchor.time <= horizon && answering.every(({ joined }) => joined > horizon);
  return isUnknown ? 'no mirror that answered was there to say' : undefined;
}

function wrongDates(world, { witnessed, covered, detail }) {
  const { anchors } = HISTORIES[world.history];
  const mirrors = mirrorsOf(world);
  // A quorum that lies can date anything. The threat model says so.
  if (POLICIES[world.policy].quorum(namesOf(mirrors.filter(({ lies }) => lies === 'early')))) return undefined;
  const early = witnessed.find(({ to, time }) => time < anchors.findLast(({ length }) => length <= to).time);
  if (early) return `record ${early.to} is dated before it was anchored`;
  if (!detail.split('. ')[0].includes(timeText(witnessed[0].time))) return 'the first sentence lacks the date';
  if (world.history !== 'backdated' || covered < 2) return undefined;

  const sawItBegin = mirrors.filter((mirror) => timeOf(mirror, anchors[0]) === anchors[0].time);
  if (sawItBegin.some(({ lies, isSilent }) => !lies && !isSilent)) return 'an honest mirror saw the back-dating';
  if (sawItBegin.length === mirrors.length) return 'every mirror saw the chain begin';
  // Asked directly, a mirror that is down is nobody's choice. The threat model says so.
  if (world.channel === 'live' && mirrors.some(({ saysJoined }) => saysJoined === 0)) return undefined;
  const isTruthful = !mirrors.some(({ lies }) => lies);
  return isTruthful && sawItBegin.length > 0 ? 'the mirrors that saw the back-dating were left out' : undefined;
}

/**
 * @param handed `lacks` has the anchors that the records do not reach. `isAltered` is set if something shown is not what
 *   was anchored, `isUnread` if something shown cannot be checked, and `isMisplaced` if true records lie where no audit
 *   takes them from.
 * @param chain the report on the chain `ach_1`.
 * @returns what is wrong with the report, if anything.
 */
export function findViolation(world, handed, report, chain = report) {
  const { lacks, isAltered, isUnread, isMisplaced } = handed;
  const mirrors = mirrorsOf(world);
  const needed = lacks.filter(({ time }) => time <= (world.asOf ?? NOW));

  if (report.verdict === 'verified') {
    const isOld = world.asOf === undefined && (report.as_of ?? (world.channel === 'bundle' ? 0 : NOW)) < NOW - 3600;
    const why =
      ((isAltered || isUnread || isMisplaced) && 'not all that is shown is what was anchored') ||
      (isOld && 'the answers are old') ||
      (lacks.map((anchor) => wrongToLack(world, anchor)).find(Boolean) ?? wrongDates(world, chain));
    return why ? `wrong verified: ${why}` : undefined;
  }
  if (report.verdict === 'failed') {
    if (isAltered || needed.length > 0) return undefined;
    // One mirror's date is enough to ask for an anchor. A false one raises a false alarm, which must name that mirror.
    const blamed = mirrors.filter(({ lies }) => lies === 'early');
    const names = /, ([a-c and]+) had (it|the anchor)/.exec(report.detail)?.[1].split(' and ') ?? [];
    const isExplained = names.length > 0 && names.every((name) => namesOf(blamed).includes(name));
    return isExplained ? undefined : `wrong failed: ${report.reason}`;
  }

  // A verifier that confirms nothing would pass all of the above.
  const isSound = !isAltered && !isUnread && !isMisplaced && needed.length === 0 && world.history !== 'backdated';
  const isPlain = world.mirrors.every(
    (one) => HONEST.includes(one) || (lacks.length === 0 && one.startsWith('joined')),
  );
  const isInTime = world.asOf === undefined || lacks.length < 4;
  // A bundle leaves the log's leaves out if the mirrors are enough, and an adoption needs every witness.
  const isLeftOut =
    world.channel === 'bundle' && report.silent.some((name) => mirrors.find((one) => one.name === name)?.keeps);
  const isExcused = isLeftOut && report.reason === 'witnessed-late';
  return isSound && isPlain && isInTime && !isExcused ? `wrong unconfirmed: ${report.reason}` : undefined;
}

/** What is wrong with the report on a file whose start is absent, if anything. */
export function findWrongExpiry(world, { absent }, { verdict, reason }) {
  const mirrors = mirrorsOf(world);
  const isOld = absent.time < world.since;
  if (verdict === 'verified' && !isOld) {
    const knows = (mirror) => !mirror.lies && !mirror.isSilent && !mirror.hasNoTimeline && mirror.answersAt === NOW;
    if (mirrors.some((mirror) => knows(mirror) && !mirror.joined)) return 'wrong verified: an honest mirror denies it';
    const isLiedAbout = POLICIES[world.policy].quorum(namesOf(mirrors.filter(({ lies }) => lies === 'early')));
    return isLiedAbout ? undefined : 'wrong verified: no quorum dates the absent records before the period';
  }
  if (verdict === 'failed' && isOld) {
    const isDatedLate = mirrors.some(({ lies, saysJoined }) => lies === 'late' || saysJoined === 0);
    return isDatedLate ? undefined : `wrong failed: ${reason}`;
  }
  // A mirror that joined later, and says so, takes nothing from a quorum that saw the records when they were new.
  const present = mirrors.filter((_, at) => HONEST.includes(world.mirrors[at]));
  const joined = world.mirrors.filter((one) => /^joined on day \d+$/.test(one));
  // A bundle leaves the log's leaves out if enough mirrors answer, and with them the dates of the other witnesses.
  const dating = present.filter(({ keeps }) => !keeps || world.channel === 'live');
  const isDecidable =
    present.length + joined.length === mirrors.length &&
    (joined.length === 0 || (isOld && POLICIES[world.policy].quorum(namesOf(dating))));
  return verdict === 'unconfirmed' && isDecidable ? `wrong unconfirmed: ${reason}` : undefined;
}

const OPTIONS = {
  'as-of': (text) => ({ asOf: Date.parse(text) / 1000 }),
  'late-after': (text) => ({ lateAfter: parseInt(text) * (text.endsWith('d') ? 86_400 : 3600) }),
  'allow-tail': (text) => ({ allowTail: Number(text) }),
  exclude: (text) => ({ exclude: [text] }),
};

/** The options that a report's advice gives a value for. */
export function advisedOptions({ advice }) {
  const found = advice.join(' ').matchAll(/--(as-of|late-after|allow-tail|exclude) (\S*\w)/g);
  return Array.from(found, ([, flag, value]) => OPTIONS[flag](value));
}
