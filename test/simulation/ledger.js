import { hashLeaf, treeHash } from '../support/merkle.js';

const CHECKPOINT = /^simulated\.example\/log\n(\d+)\n(\S+)\n/m;

function headIn(text) {
  const [, size, root] = CHECKPOINT.exec(text);
  return { size: Number(size), root };
}

/** All that ever left a living process, and the promises that it broke. It uses none of the product's code. */
export class Ledger {
  violations = [];
  /** Roots by size, as "size root". */
  released = new Set();
  acknowledged = [];
  /** The largest checkpoint that each machine has shown to a reader or cosigned, and that each witness has accepted. */
  published = new Map();
  accepted = new Map();
  /** The names of the witnesses that did go back, and how often the log has said so of any. */
  rolledBack = new Set();
  reports = 0;
  #signed = new Map();
  #lastShown = new Map();
  #isQuorum;

  constructor(isQuorum) {
    this.#isQuorum = isQuorum;
  }

  violate(kind, detail) {
    this.violations.push({ kind, detail, at: performance.now() });
  }

  /** A signer that notes what each signature is over, so that one is known wherever it turns up. */
  watch(name, { key, sign }) {
    const noting = (message) => {
      const signature = sign(message);
      this.#signed.set(signature.toString('hex'), { name, ...headIn(Buffer.from(message).toString()) });
      return signature;
    };
    return { key, sign: noting };
  }

  sent(request) {
    this.#release(request);
  }

  /**
   * @param request the body of `add-checkpoint`, if it was that route.
   * @param least the size that the witness may not accept less than.
   */
  answered(witness, request, { status, body }, least) {
    if (status !== 200) return;
    if (request) {
      const { size } = headIn(request);
      if (size < least) this.violate('went back', `${witness.name} accepted ${size} after more`);
      this.#raise(this.accepted, witness, size);
    }
    for (const { size } of this.#release(body)) this.#raise(this.published, witness, size);
  }

  /** A witness's disk was rolled back, which nothing in it can notice. Its promises start again from there. */
  forget(witness) {
    this.rolledBack.add(witness.name);
    for (const sizes of [this.published, this.accepted]) sizes.delete(witness);
  }

  /** The log has said that a witness went back. */
  reported(name) {
    this.reports++;
    if (!this.rolledBack.has(name)) this.violate('false alarm', `${name} was said to have gone back`);
  }

  /** What a reader gets from the machine now. */
  shown(machine, note) {
    if (!this.#isNew(machine, note)) return;
    this.read(machine, note, this.published.get(machine));
    if (note) this.#publish(machine, note);
  }

  /** What one process of a service has in memory. */
  held(service, machine, note) {
    if (this.#isNew(machine, note) && note) this.#publish(service, note);
  }

  /** What a reader got, who had a right to `least` leaves. */
  read(machine, note, least) {
    const { size } = note ? headIn(note) : { size: -1 };
    // An old copy serves what it had published until a witness tells it better. It must only stay on the one history.
    if (!note && machine.wasRecovered) return;
    if (size < least && !machine.isOldCopy) this.violate('went back', `${machine.name} shows ${size} after ${least}`);
  }

  #isNew(machine, note) {
    const last = this.#lastShown.get(machine);
    if (last?.life === machine.life && last.note === note) return false;
    this.#lastShown.set(machine, { life: machine.life, note });
    return true;
  }

  #publish(machine, note) {
    const { size, root } = headIn(note);
    // A backup may publish its last checkpoint before it is caught, and the real disk cannot know that it did.
    if (!machine.isOldCopy) this.#raise(this.published, machine, size);
    const signers = this.#release(note).flatMap((one) => (one.size === size && one.root === root ? one.name : []));
    if (
      !signers.includes('log') ||
      !(machine.role === 'log' ? this.#isQuorum(signers) : signers.includes(machine.name))
    ) {
      this.violate('unwitnessed', `${machine.name} shows ${size}, signed by ${signers.join(', ')}`);
    }
  }

  /** Holds all of it against the leaves that the log has in the end. */
  close(leaves) {
    const hashes = leaves.map(hashLeaf);
    for (const head of this.released) {
      const [size, root] = head.split(' ');
      if (size > leaves.length)
        this.violate('lost', `a checkpoint of size ${size} was released, and its leaves are gone`);
      else if (treeHash(hashes.slice(0, size)).toString('base64') !== root) {
        this.violate('fork', `a checkpoint of size ${size} was released that is not of the log's history`);
      }
    }
    for (const { index, mark } of this.acknowledged) {
      if (!leaves[index]?.includes(mark)) this.violate('lost', `leaf ${index} is not the one that was acknowledged`);
    }
    if (new Set(hashes.map((hash) => hash.toString('hex'))).size < hashes.length) {
      this.violate('repeated', 'what was sent again was logged again');
    }
  }

  /** The largest size that any signature line in the text is over. */
  largestSigned(text) {
    return Math.max(0, ...this.#release(text).map(({ size }) => size));
  }

  #release(text) {
    return Array.from(text.matchAll(/^— \S+ (\S+)$/gm), ([, line]) => {
      const signed = this.#signed.get(Buffer.from(line, 'base64').subarray(-64).toString('hex'));
      this.released.add(`${signed.size} ${signed.root}`);
      return signed;
    });
  }

  #raise(sizes, machine, size) {
    sizes.set(machine, Math.max(size, sizes.get(machine) ?? 0));
  }
}
