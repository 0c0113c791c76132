import t from 'tap';
import { parsePolicy } from '../../dist/proofs/index.js';
import { KEYS, tiles, World } from './world.js';

/** Two keys at one URL, whose server has dropped `b`. */
async function lookTwice(quorum) {
  const world = new World();
  const lines = ['a', 'b'].map((name) => `witness ${name} ${KEYS[name].witnessVkey} http://127.0.0.1:1\n`);
  world.policy = parsePolicy(`log ${KEYS.log.logVkey}\n${lines.join('')}quorum ${quorum}\n`);
  const look = (after) => {
    const served = tiles([Buffer.from('leaf')], { cosigners: [KEYS.a], time: world.now + after });
    return world.look({ log: served, a: served, b: served }, { after });
  };
  return [...(await look(60)).found, ...(await look(1000)).found];
}

t.test("a witness's retired key is no finding, unless the quorum still needs it", async (t) => {
  t.same(await lookTwice('a'), []);
  t.same(new Set(await lookTwice('b')), new Set(['unreachable b', 'stall b']));
});
