import { hash } from 'node:crypto';
import { pino } from 'pino';
import { EMPTY_ROOT } from '../../dist/proofs/merkle/hash.js';
import { COSIGNER_KEY, formatVkey, NOTE_KEY } from '../../dist/proofs/tlog/keys.js';
import { parsePolicy } from '../../dist/proofs/tlog/policy-text.js';
import { logConfigSchema } from '../../dist/src/log/config.js';
import { Log, LOG_LAYOUT } from '../../dist/src/log/log.js';
import { signCheckpoint } from '../../dist/src/log/sequence/sequencer.js';
import { signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { checkpointWrite } from '../../dist/src/tree/checkpoints.js';
import { FollowedLog } from '../../dist/witness/followed-log.js';
import { requireLatestStore } from '../../dist/witness/folder.js';
import { copyWitness, failOver, restoreOldCopy, rollBackWitness } from './accidents.js';
import { Ledger } from './ledger.js';
import { Machine } from './machine.js';
import { writeToDisk } from './memory-store.js';
import { connect } from './network.js';
import { openHosting, restoreBackup } from './restores.js';
import { Service } from './service.js';
import { World } from './world.js';

const ORIGIN = 'simulated.example/log';
const NAMES = ['a', 'b', 'c'];

const signerOf = (name, type) => signerFromSeed(name, type, hash('sha256', name, 'buffer'));
const logSigner = signerOf(ORIGIN, NOTE_KEY);
const witnessSigners = Object.fromEntries(NAMES.map((name) => [name, signerOf(`${name}.example`, COSIGNER_KEY)]));
const config = logConfigSchema.parse({ version: 1, operator_token_sha256: '0'.repeat(64), heartbeat_seconds: 3 });
const logger = pino({ level: 'silent' });

const KEYS = [
  `log ${formatVkey(logSigner.key)}`,
  ...NAMES.map((name) => `witness ${name} ${formatVkey(witnessSigners[name].key)} https://${name}.example`),
];

/** A run has at most one of these. A log and its witness that both go back could fork, and nothing can prevent that. */
const none = async () => {};
const ACCIDENTS = [
  none,
  none,
  restoreOldCopy,
  restoreOldCopy,
  restoreOldCopy,
  copyWitness,
  rollBackWitness,
  restoreBackup,
];
const SHARED_ACCIDENTS = [none, none, none, failOver, failOver];

/** Each quorum as a policy says it, and again as the ledger checks it. */
const QUORUMS = [
  ['quorum none', () => true],
  ['quorum a', (a) => a],
  ['group g any a b c\nquorum g', (a, b, c) => a || b || c],
  ['group g 2 a b c\nquorum g', (a, b, c) => a + b + c >= 2],
  ['group g all a b c\nquorum g', (a, b, c) => a && b && c],
  ['group g any b c\ngroup h all a g\nquorum h', (a, b, c) => a && (b || c)],
].map(([text, holds]) => ({
  policy: parsePolicy([...KEYS, text, ''].join('\n')),
  isQuorum: (signers) => holds(...NAMES.map((name) => signers.includes(name))),
}));

/**
 * Starts a real log and three real witnesses, on stores and a network that fail. If `shared`, the log has two or
 * three processes, and some witnesses have two.
 * `sabotage.store(store, role)` and `sabotage.log(log)` let a test break them.
 */
export async function startCluster(seed, sabotage = {}, shared = false) {
  const world = new World(seed, shared);
  const accident = world.random.pick(shared ? SHARED_ACCIDENTS : ACCIDENTS);
  const isRestoring = accident === restoreBackup;
  // Without a quorum, only the operator can say that a recovered log has everything.
  const { policy, isQuorum } = world.random.pick(QUORUMS.slice(isRestoring ? 1 : 0));
  const showsProof = world.random.chance(0.7);
  const ledger = new Ledger(isQuorum);
  const storeOf = ({ store, role }) => sabotage.store?.(store, role) ?? store;

  const witnesses = NAMES.map((name) =>
    shared && world.random.chance(0.5) ? new Service(name, 'witness', world, 2) : new Machine(name, 'witness', world),
  );
  for (const witness of witnesses) {
    const { name } = witness;
    const mode = isRestoring && name === 'a' ? 'mirror' : world.random.pick(['mirror', 'mirror', 'checkpoint']);
    const signer = ledger.watch(name, witnessSigners[name]);
    const evidence = { keep: async ({ kind, detail }) => ledger.violate('evidence', `${name}: ${kind}, ${detail}`) };
    const open = async (life, clock) => {
      const store = storeOf(life);
      await requireLatestStore(store);
      const followed = await FollowedLog.open(ORIGIN, false, {
        store,
        signer: life.throughAgent(signer),
        mode,
        clock,
        evidence,
      });
      return Object.assign(followed, { keys: [logSigner.key] });
    };
    witness.supervise(open, ledger);
  }

  const log = shared ? new Service('log', 'log', world, world.random.pick([2, 3])) : new Machine('log', 'log', world);
  const signer = ledger.watch('log', logSigner);
  const empty = await signCheckpoint({ size: 0, root: EMPTY_ROOT }, signer);
  writeToDisk(log.disk, [checkpointWrite(LOG_LAYOUT.latestCheckpoint(), empty)]);
  log.supervise(async (life, clock) => {
    const witnessAt = ({ hostname }) => witnesses.find(({ name }) => hostname === `${name}.example`);
    const evidence = { keep: async ({ detail }) => life.isAlive && ledger.reported(detail.split(' ')[2]) };
    const toWitness = (url) => connect({ world, ledger, showsProof }, life, witnessAt(url));
    const parts = {
      store: storeOf(life),
      signer: life.throughAgent(signer),
      policy,
      config,
      logger,
      clock,
      evidence,
      connect: toWitness,
    };
    if (log.command) return log.command(parts);
    const opened = await Log.open(parts);
    if (isRestoring) opened.hosting = await openHosting(opened);
    sabotage.log?.(opened);
    opened.start();
    return opened;
  }, ledger);

  return { world, ledger, policy, log, witnesses, showsProof, accident };
}
