import t from 'tap';
import { killRounds } from './kill.js';

t.test('kill -9 of the log, of its mirror and of both, under load, loses and forks nothing', async (t) => {
  const { broken, acknowledged, checkpoints } = await killRounds(t, 3);
  t.strictSame(broken, []);
  t.ok(acknowledged >= 60 && checkpoints >= 3, `${acknowledged} writes, ${checkpoints} checkpoints`);
});
