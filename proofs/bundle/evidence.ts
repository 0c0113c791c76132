import { pagesOf } from '../anchor/history.js';
import { MAX_LISTED_CHAINS, parseListAnswer } from '../anchor/status-list.js';
import { parseTimeline } from '../anchor/timeline.js';
import { HASH_BYTES, parseUtf8, toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { decodeBundle, firstEntries } from '../tlog/entry-bundle.js';
import { parseNote } from '../tlog/note.js';
import type { TileId } from '../tlog/tiles.js';
import type { Evidence, Replies, Server, SignedAnswer } from '../verdict/inputs.js';
import { serverKey, type Bundle, type BundledAnswer } from './format.js';

/** Twice the chains that a roster may have, since a bundle also asks where each series ends. The rest are silent. */
const MAX_LISTED_TAGS = 2 ** 21;

/** Serves a bundle's answers as if they came from the servers. With no bundle, every server is silent. */
export function bundleEvidence(bundle?: Bundle): Evidence {
  const keyOf = (server: string, subject: Uint8Array): string => `${toHex(subject)} ${server}`;
  const answers = new Map(bundle?.answers.map((answer) => [keyOf(answer.server, answer.subject), answer]));
  const histories = new Map(bundle?.histories.map(([tag, anchors]) => [toHex(tag), pagesOf(anchors)]));
  const timelines = new Map(bundle?.timelines.map(([server, tag, pages]) => [keyOf(server, tag), pages]));
  // The tags of a list are not signed, so only those of a server in the policy are worth any memory.
  const lists = new Map<string, ReturnType<typeof indexLists>>();
  const listsOf = (server: string): ReturnType<typeof indexLists> =>
    lists.get(server) ?? lists.set(server, indexLists(bundle?.lists ?? [], server)).get(server)!;
  const find = ({ witness }: Server, subject: Uint8Array): BundledAnswer | undefined =>
    answers.get(keyOf(serverKey(witness), subject));
  const missingError = (kind: string): AnchorlogError =>
    new AnchorlogError(
      'unreachable',
      bundle ? `the bundle holds no ${kind} from it` : 'it was not asked, and no bundle was given',
    );
  const leavesAt = ({ index, width }: TileId): Uint8Array | undefined => {
    const leaves = bundle?.scan?.leaves[index];
    return leaves && firstEntries(leaves, width);
  };
  const replies =
    (kind: string) =>
    (servers: readonly Server[], subject: Uint8Array): Promise<Replies> =>
      Promise.allSettled(
        servers.map(async (server) => {
          const answer = find(server, subject) ?? listsOf(serverKey(server.witness)).get(toHex(subject))?.();
          return answer ?? Promise.reject(missingError(kind));
        }),
      );

  return {
    nonce: bundle?.nonce ?? '',
    isFresh: false,
    statuses: replies('status'),
    rosters: replies('roster'),
    history: (_server, tag) => histories.get(toHex(tag)) ?? (() => Promise.reject(missingError('history'))),
    tags: () => (after) => Promise.resolve((after === 0 && bundle?.tags) || new Uint8Array()),
    checkpoint({ witness }) {
      const found = bundle?.scan?.latest.find(([server]) => server === serverKey(witness));
      return found && Promise.resolve(found[1]);
    },
    keptCheckpoints: () => bundle?.scan?.kept ?? [],
    leaves: () => [{ tile: async (tile) => leavesAt(tile) ?? Promise.reject(missingError('leaves')) }],
    timeline(server, tag) {
      const pages = decodeBundle(
        find(server, tag)?.timeline ?? timelines.get(keyOf(serverKey(server.witness), tag)) ?? new Uint8Array(),
      );
      return async (after) => {
        for (let page; !(page = pages.next()).done;) {
          const text = parseUtf8(page.value, 'the timeline');
          const { took } = parseTimeline(parseNote(text, 'the timeline').text);
          if ((took.at(-1)?.length ?? Infinity) > after) return text;
        }
        return Promise.reject(missingError('timeline'));
      };
    },
  };
}

/** By tag, a function that gives one server's status list. Each list is parsed once, when it is needed. */
function indexLists(lists: Bundle['lists'], wanted: string): Map<string, () => SignedAnswer> {
  const index = new Map<string, () => SignedAnswer>();
  for (const [server, tags, answer] of lists) {
    if (server !== wanted) continue;
    let parsed: SignedAnswer | undefined;
    const read = (): SignedAnswer => (parsed ??= parseListAnswer(answer));
    for (let at = 0; at < Math.min(tags.length, MAX_LISTED_CHAINS * HASH_BYTES); at += HASH_BYTES)
      index.set(toHex(tags.subarray(at, at + HASH_BYTES)), read);
    if (index.size > MAX_LISTED_TAGS) break;
  }
  return index;
}
