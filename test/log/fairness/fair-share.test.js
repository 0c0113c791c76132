import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { FairShare } from '../../../dist/src/log/fairness/fair-share.js';
import { range } from '../../support/log-harness.js';

const MIB = 1024 * 1024;

/** A `FairShare` whose clocks move only when the test says. */
function world() {
  const time = { now: 1000, busy: 0 };
  const share = new FairShare({ now: () => time.now, busy: () => time.busy });
  const started = [];
  const ends = {};
  return {
    share,
    started,
    turn: (party, name, request) =>
      share.takeTurn(party, { bytes: 0, ...request }).then((end) => {
        started.push(end ? name : `not ${name}`);
        ends[name] = end;
      }),
    finish(name, ms) {
      time.now += ms;
      time.busy += ms;
      ends[name]();
    },
    /** Timers fire in order, so the one that `FairShare` has set comes before this one. */
    pass: (ms) => ((time.now += ms), sleep(10)),
  };
}

t.test('a lone tenant is never paced, and is held only to a size of work at once', async (t) => {
  const { share, started, turn, finish, pass } = world();
  share.beginSmallWrite('a');
  t.ok(range(10_000, () => share.pace('a', 1)).every((wait) => wait === undefined));
  for (const name of ['1', '2', '3']) turn('a', name, { bytes: 2 * MIB });
  await pass(0);
  t.same(started, ['1', '2']);
  finish('1', 5000);
  await pass(0);
  t.same(started, ['1', '2', '3']);
});

t.test('small work gets a fifth of the time while another tenant writes, and all of it afterwards', async (t) => {
  const { share, pass } = world();
  const stop = share.beginSmallWrite('quiet');
  let done = 0;
  range(100, async () => (await share.pace('noisy', 1), done++));
  await pass(0);
  t.equal(done, 5, 'a short burst');
  await pass(20);
  t.equal(done, 9);
  t.equal(share.pace('quiet', 1), undefined);
  t.equal(share.beginSmallWrite('noisy'), undefined, 'nobody makes way for a tenant that is past its share');
  stop();
  await pass(50);
  t.equal(done, 100);
});

t.test('beside a writer, turns run one at a time, and each is followed by a pause', async (t) => {
  const { share, started, turn, finish, pass } = world();
  share.beginSmallWrite('quiet');
  for (const name of ['1', '2', '3']) turn('noisy', name);
  turn('noisy', 'late', { maxWaitMs: 2000 });
  turn('reader', 'read');
  await pass(0);
  t.same(started.splice(0), ['1']);
  finish('1', 500);
  await pass(0);
  t.same(started.splice(0), ['read'], 'another party goes on meanwhile');
  t.equal(share.pace('noisy', 1), undefined, "and so do the tenant's own small writes");
  finish('read', 0);
  await pass(1900);
  t.same(started.splice(0), ['not late']);
  await pass(100);
  t.same(started.splice(0), ['2']);
  finish('2', 20);
  await pass(900);
  t.same(started, [], 'a turn that was long enough to notice is followed by a second');
  await pass(100);
  t.same(started, ['3']);
});

t.test('while connections are queueing, everyone is held to a share, so that they are accepted soon', async (t) => {
  const { share } = world();
  range(100, () => share.pace('noisy', 1));
  for (let round = 0; round < 4; round++) {
    t.equal(share.pace('noisy', 1) === undefined, round < 3);
    share.noteConnection();
    await nextTurn();
  }
  await nextTurn();
  await sleep(10);
  t.equal(share.pace('noisy', 1), undefined);
});
