import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/commands.js';
import { anchor, api, headOf, leavesOf, range, tagOf } from '../support/log-harness.js';
import { hashLeaf, treeHash } from '../support/merkle.js';
import { call, ORIGIN } from '../support/servers.js';

const WRITERS = 6;

function commitmentOf(chain, length) {
  const preimage = `${tagOf(chain)}${length.toString(16).padStart(16, '0')}${headOf(length)}`;
  return hash('sha256', Buffer.concat([Buffer.from('anchorlog/head/v1\n'), Buffer.from(preimage, 'hex')]), 'buffer');
}

/** Writes to a stack from `startStack`, remembers every answer and checkpoint, and holds the servers to them. */
export class Customer {
  /** For each index that was given, bytes that its leaf must hold. */
  acknowledged = [];
  /** As "size root". */
  checkpoints = new Set();
  /** The largest checkpoint seen of each server. All that the log shows was cosigned, so it counts for both. */
  #largest = { log: 0, witness: 0 };
  #broken = [];
  #sent = 0;
  #stack;
  #log;

  constructor(stack) {
    this.#stack = stack;
    this.#log = api(stack.log, stack.token);
  }

  /** One write, by each route in turn. Gives its status, or undefined if no answer came. */
  async write(chain = 'chain', padding = 0) {
    const number = ++this.#sent;
    // Bytes that a database might not give back as they went in.
    const entry = Buffer.from(`entry ${number} \0 \u{1f600} \uffff ${'.'.repeat(padding)}`);
    const [mark, send] = [
      [entry, () => this.#log.add(entry)],
      [entry, () => this.#log.entries([entry])],
      [commitmentOf(chain, number), () => this.#log.anchors(anchor(chain, number))],
    ][number % 3];
    const { status, json, text } = await send().catch(() => ({}));
    if (status === 200 || status === 202) this.acknowledged.push({ index: json?.indexes[0] ?? Number(text), mark });
    if (json?.checkpoint) this.#note('log', json.checkpoint);
    return status;
  }

  /** Several writers at once, each until its first failure, its `count` writes or the end that `shouldGoOn` gives. */
  load({ count, padding, shouldGoOn = () => true }) {
    const writer = async (name) => {
      for (let left = count; left > 0 && shouldGoOn(); left--) {
        if ((await this.write(`chain ${name}`, padding)) !== 200) return;
      }
    };
    return Promise.all(range(WRITERS, writer));
  }

  /** Reads a server's checkpoint, which must not be behind any that it has signed for. Gives its size. */
  async look(server) {
    const before = this.#largest[server];
    const { status, text } = await call(`${this.#urlOf(server)}/checkpoint`);
    const size = status === 200 ? this.#note(server, text) : 0;
    if (size < before) this.#broken.push(`the ${server} went back from ${before} to ${size}`);
    return size;
  }

  /** Makes one more write, and reads every leaf from both servers. Gives the promises that were broken so far. */
  async audit() {
    const entry = `audit ${++this.#sent}`;
    await until(async () => (await this.#log.entries([entry])).status === 200, 'a write to be published');
    const broken = [];
    for (const server of ['log', 'witness']) {
      const leaves = await this.#leavesAt(server);
      const lost = this.acknowledged.filter(({ index, mark }) => !leaves[index]?.includes(mark));
      broken.push(...lost.map(({ index }) => `leaf ${index} of the ${server} is not the one that was acknowledged`));
      const rootAt = prefixRoots(leaves.map(hashLeaf));
      for (const checkpoint of this.checkpoints) {
        const [size, root] = checkpoint.split(' ');
        if (rootAt(Number(size)) !== root) broken.push(`the ${server} does not extend the checkpoint of size ${size}`);
      }
    }
    if (existsSync(join(this.#stack.witness.folder, 'evidence'))) broken.push('the witness has evidence of a fork');
    return [...this.#broken, ...broken];
  }

  async #leavesAt(server) {
    const size = await this.look(server);
    const leaves = [];
    for (let tile = 0; tile * 256 < size; tile++) {
      const digits = String(tile).padStart(Math.ceil(String(tile).length / 3) * 3, '0');
      const width = size - tile * 256 < 256 ? `.p/${size % 256}` : '';
      const path = `tile/entries/${digits.replace(/\d{3}(?=\d)/g, 'x$&/')}${width}`;
      leaves.push(...leavesOf(await call(`${this.#urlOf(server)}/${path}`)));
    }
    return leaves;
  }

  #urlOf(server) {
    return server === 'log' ? this.#stack.log.url : `${this.#stack.witness.url}/${hash('sha256', ORIGIN)}`;
  }

  #note(server, checkpoint) {
    const [, size, root] = checkpoint.split('\n');
    this.checkpoints.add(`${size} ${root}`);
    for (const one of [server, 'witness']) this.#largest[one] = Math.max(this.#largest[one], Number(size));
    return Number(size);
  }
}

/** The root at any size. A whole tile's hash stands in for its leaves, or thousands of sizes would take minutes. */
function prefixRoots(hashes) {
  const tiles = range(Math.floor(hashes.length / 256), (tile) => treeHash(hashes.slice(tile * 256, tile * 256 + 256)));
  return (size) => {
    if (size > hashes.length) return undefined;
    const rest = hashes.slice(size - (size % 256), size);
    const nodes = [...tiles.slice(0, Math.floor(size / 256)), ...(rest.length > 0 ? [treeHash(rest)] : [])];
    return treeHash(nodes).toString('base64');
  };
}
