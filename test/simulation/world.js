import { Random } from '../support/random.js';

/** Each fault's chance at each occasion for it, in a run that has it in full. */
const CHANCES = {
  'commit lost': 0.04,
  'commit stored despite an error': 0.04,
  'crash in a read': 0.006,
  'crash before a commit': 0.03,
  'crash after a commit': 0.03,
  'crash after sending': 0.015,
  'crash at any time': 0.06,
  'slow disk': 0.05,
  'signature late': 0.1,
  'signature refused': 0.05,
  'request dropped': 0.1,
  'request repeated': 0.15,
  'request delayed': 0.1,
  'reply dropped': 0.1,
  'reply delayed': 0.1,
  'upload cut': 0.25,
  'request answered by an impostor': 0.06,
  'long outage': 0.15,
  'clock stepped back': 0.1,
  'clock stepped forward': 0.1,
};

/** Only in runs with shared stores. Those are read and written more often, so a crash at each step is rarer. */
const SHARED_CHANCES = {
  'crash in a shared read': 0.0005,
  'crash before a shared commit': 0.01,
  'crash after a shared commit': 0.01,
  'frozen in its turn': 0.015,
  'answer to a read late': 0.03,
  'answer to a commit late': 0.05,
  'answer to a commit lost': 0.08,
  'notification lost': 0.7,
  'database restarted': 0.15,
};

const OF_A_PROCESS = Object.keys(CHANCES).filter((fault) => !/^(request|reply|upload|crash after sending)/.test(fault));

/** All that a long enough simulation must have met. */
export const FAULTS = [
  ...['log', 'witness'].flatMap((role) => OF_A_PROCESS.map((fault) => `${role}: ${fault}`)),
  ...Object.keys(CHANCES).flatMap((fault) => (/^(request|reply|upload)/.test(fault) ? `network: ${fault}` : [])),
  'log: crash after sending',
  'log: old copy caught',
  'log: old backup caught',
  'log: copy of the files caught',
  'log: waited on an unproven claim',
  'witness: old copy refused',
  'witness: going back reported',
  'log: backup restored',
  'log: content locked',
];

const OF_A_SERVICE = [
  ...Object.keys(SHARED_CHANCES),
  'commit lost',
  'commit stored despite an error',
  'turn taken away',
];

/** What runs with shared stores must have met. They have the other faults of processes and of the network too. */
export const SHARED_FAULTS = [
  ...['log', 'witness']
    .flatMap((role) => OF_A_SERVICE.map((fault) => `shared ${role}: ${fault}`))
    // A witness does not listen.
    .filter((fault) => fault !== 'shared witness: notification lost'),
  'shared log: failover caught by a process',
  'shared log: failover caught by a witness',
];

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
/** What a dead process waits for. */
export const never = () => new Promise(() => {});

/** The luck of one run, and the count of the faults that struck. */
export class World {
  counts = {};
  isCalm = false;
  #chances;

  constructor(seed, shared = false) {
    this.random = new Random(seed);
    // Each run lacks some kinds of fault, since one that strikes all the time hides what the others would find.
    const scaled = ([fault, chance]) => [fault, chance * this.random.pick([0, 0.3, 1])];
    this.#chances = Object.fromEntries(Object.entries({ ...CHANCES, ...(shared && SHARED_CHANCES) }).map(scaled));
  }

  strikes(where, fault) {
    if (this.isCalm || !this.random.chance(this.#chances[fault])) return false;
    this.count(`${where}: ${fault}`);
    return true;
  }

  count(fault) {
    this.counts[fault] = (this.counts[fault] ?? 0) + 1;
  }

  pause(upToMs) {
    return sleep(this.random.below(upToMs));
  }
}
