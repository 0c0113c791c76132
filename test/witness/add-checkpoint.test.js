import t from 'tap';
import { until } from '../support/commands.js';
import { answerOf, base64, HandMadeLog, makeKey, plainLeaves, problemOf, sha256 } from '../support/hand-made-log.js';
import { call, startWitness } from '../support/servers.js';

const leaves = plainLeaves(40);
const otherLeaves = plainLeaves(40, 'other');
const conflict = (size) => [409, 'text/x.tlog.size', `${size}\n`];

/** Requests to a witness that holds size 5, with the status and code of their refusal. */
function refusals(log) {
  const good = log.checkpointBody(5, 9);
  const text = log.text(9);
  const signed = (lines) => log.checkpointBody(5, 9, { note: `${text}\n${lines}` });
  const wrongLine = log.key.line(log.text(8));
  const shortLine = log.key.line(text).replace(/.{8}\n/, '\n');
  return [
    ['no body', '', 400],
    ['no old line', good.replace('old 5\n', ''), 400],
    ['a leading zero', good.replace('old 5', 'old 05'), 400],
    ['a negative size', good.replace('old 5', 'old -5'), 400],
    ['CRLF', good.replaceAll('\n', '\r\n'), 400],
    ['no final newline', good.slice(0, -1), 400],
    ['bytes that are not UTF-8', Buffer.concat([Buffer.of(0xff), Buffer.from(good)]), 400],
    ['a short hash', log.checkpointBody(5, 9, { path: [Buffer.alloc(31)] }), 400],
    ['64 hashes', log.checkpointBody(5, 9, { path: Array(64).fill(sha256('')) }), 400],
    ['an old size above the new', log.checkpointBody(5, 4, { path: [] }), 400],
    ['a huge body', good + 'x'.repeat(600_000), 413, 'too-large'],
    ['an unknown origin', new HandMadeLog(log.witness, leaves).checkpointBody(0, 9), 404, 'unknown-log'],
    ['another key of the same name', signed(makeKey(log.origin).line(text)), 403, 'bad-signature'],
    ['a wrong signature', signed(wrongLine), 403, 'bad-signature'],
    ['a short signature', signed(shortLine), 403, 'bad-signature'],
    ['a wrong signature after a right one', signed(log.key.line(text) + wrongLine), 403, 'bad-signature'],
    ['no proof', log.checkpointBody(5, 9, { path: [] }), 422, 'inconsistent'],
    ['a hash too many', log.checkpointBody(5, 9, { path: [...log.path(5, 9), sha256('')] }), 422, 'inconsistent'],
    ['a proof at the same size', log.checkpointBody(5, 5, { path: [sha256('')] }), 422, 'inconsistent'],
    ['another history', log.fork(otherLeaves).checkpointBody(5, 9), 422, 'inconsistent'],
    ['another root at the same size', log.fork(otherLeaves).checkpointBody(5, 5), 422, 'inconsistent'],
  ];
}

for (const mode of ['checkpoint', 'mirror']) {
  t.test(`in ${mode} mode`, async (t) => {
    const witness = await startWitness(t, { mode });
    const newLog = () => HandMadeLog.followed(witness, leaves);

    await t.test('a checkpoint is cosigned, and served for monitors with the verified signatures alone', async (t) => {
      const log = await newLog();
      t.same(problemOf(await log.read('checkpoint')), [404, 'no-checkpoint']);
      const text = log.text(5);
      const strangers = [`— big.example ${base64(Buffer.alloc(3000, 1))}\n`, makeKey('other').line(text)];
      const started = Math.floor(Date.now() / 1000);
      let answer = await log.addCheckpoint(0, 5, { note: `${text}\n${strangers.join(log.key.line(text))}` });
      if (mode === 'mirror') {
        t.same([answer.status, answer.text], [200, ''], 'a mirror signs nothing before it has the leaves');
        t.equal(await log.publishedSize(), undefined);
        answer = await log.addEntries(0, 5);
      }
      const time = log.cosigned(answer, 5);
      t.ok(started <= time && time <= Date.now() / 1000);
      const served = await log.read('checkpoint');
      t.same(answerOf(served), [200, 'text/plain; charset=utf-8', log.note(5) + answer.text]);
      t.equal(served.headers.get('Cache-Control'), 'no-store');

      const fresh = await until(async () => {
        const again = await log.publish(5, 5);
        return log.cosigned(again, 5) > time && again;
      }, 'a fresh timestamp');
      t.equal((await log.read('checkpoint')).text, log.note(5) + fresh.text);
    });

    await t.test('each bad request has its status, and changes nothing', async (t) => {
      const log = await newLog();
      t.same(answerOf(await log.addCheckpoint(3, 5)), conflict(0));
      await log.publish(0, 5);
      for (const [what, body, status, code = 'bad-request'] of refusals(log)) {
        t.same(problemOf(await call(`${witness.url}/add-checkpoint`, { body })), [status, code], what);
      }
      for (const old of [0, 4, 6]) t.same(answerOf(await log.addCheckpoint(old, 9)), conflict(5));
      t.same(answerOf(await log.addCheckpoint(0, 3)), conflict(5));
      t.equal(await log.publishedSize(), 5);
      t.ok(log.cosigned(await log.publish(5, 9), 9));
    });

    await t.test('size zero has one root, and no proof starts from it', async (t) => {
      const log = await newLog();
      const refused = [422, 'inconsistent'];
      t.same(problemOf(await log.addCheckpoint(0, 0, { note: log.note(0, sha256('x')) })), refused);
      t.ok(log.cosigned(await log.publish(0, 0), 0));
      t.same(problemOf(await log.addCheckpoint(0, 3, { path: [sha256('')] })), refused);
      t.ok(log.cosigned(await log.publish(0, 3), 3));
    });

    await t.test('of requests with the same old size, one wins', async (t) => {
      const log = await newLog();
      await log.publish(0, 5);
      const sizes = [12, 6, 11, 7, 10, 8];
      const answers = await Promise.all(sizes.map((size) => log.addCheckpoint(5, size)));
      const winners = sizes.filter((_, at) => answers[at].status === 200);
      t.equal(winners.length, 1);
      t.same(answers.filter(({ status }) => status !== 200).map(answerOf), Array(5).fill(conflict(winners[0])));
    });

    await t.test('evidence is bounded, and bad proofs do not crowd out a fork', async (t) => {
      const log = await newLog();
      await log.publish(0, 5);
      for (let size = 6; size < 30; size++) await log.addCheckpoint(5, size, { path: [] });
      t.equal(log.evidence().length, 16);
      const fork = log.fork(otherLeaves);
      for (const old of [0, 5]) await fork.addCheckpoint(old, 5);
      const forks = log.evidence().filter(({ kind }) => kind === 'fork');
      t.same(
        forks.map(({ checkpoint, held }) => [checkpoint, held]),
        [[fork.note(5), log.note(5)]],
      );
    });

    await t.test('many logs are kept apart', async (t) => {
      const sizes = Array.from({ length: 12 }, (_, at) => at + 1);
      const logs = await Promise.all(sizes.map((size) => HandMadeLog.followed(witness, plainLeaves(size, size))));
      await Promise.all(logs.map(async (log, at) => t.ok(log.cosigned(await log.publish(0, sizes[at]), sizes[at]))));
      t.same(await Promise.all(logs.map((log) => log.publishedSize())), sizes);
      const borrowed = new HandMadeLog(witness, leaves, { origin: logs[0].origin, key: logs[1].key });
      t.same(problemOf(await borrowed.addCheckpoint(1, 2)), [403, 'bad-signature'], "one log's key is not another's");
      t.equal((await call(`${witness.url}/${logs[0].originHash.toUpperCase()}/checkpoint`)).status, 404);
      t.same(problemOf(await new HandMadeLog(witness, []).read('checkpoint')), [404, 'unknown-log']);
    });

    if (mode === 'mirror') return;
    await t.test('no leaves are taken or served', async (t) => {
      const log = await newLog();
      await log.publish(0, 5);
      t.same(problemOf(await log.addEntries(0, 5)), [404, 'checkpoints-only']);
      for (const path of ['tile/0/000.p/5', 'v1/proof/0', `v1/status/${'0'.repeat(64)}`]) {
        t.same(problemOf(await log.read(path)), [404, 'checkpoints-only'], path);
      }
    });
  });
}
