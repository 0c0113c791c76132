import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { killRounds } from './kill.js';

t.test('kill -9 of the log, of its mirror and of both, under load, loses and forks nothing', fullOnly, async (t) => {
  const { broken, acknowledged, checkpoints } = await killRounds(t, 3);
  t.strictSame(broken, []);
  t.ok(acknowledged >= 60 && checkpoints >= 3, `${acknowledged} writes, ${checkpoints} checkpoints`);
});
