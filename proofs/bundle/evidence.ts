import { singlePage } from '../anchor/history.js';
import { parseUtf8, toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { decodeBundle } from '../tlog/entry-bundle.js';
import type { Evidence, Replies, Server } from '../verdict/inputs.js';
import { serverKey, type Bundle, type BundledAnswer } from './format.js';

/** Serves a bundle's answers as if they came from the servers. With no bundle, every server is silent. */
export function bundleEvidence(bundle?: Bundle): Evidence {
  const keyOf = (server: string, subject: Uint8Array): string => `${toHex(subject)} ${server}`;
  const answers = new Map(bundle?.answers.map((answer) => [keyOf(answer.server, answer.subject), answer]));
  const histories = new Map(bundle?.histories.map(([tag, anchors]) => [toHex(tag), anchors]));
  const find = ({ witness }: Server, subject: Uint8Array): BundledAnswer | undefined =>
    answers.get(keyOf(serverKey(witness), subject));
  const missingError = (kind: string): AnchorlogError =>
    new AnchorlogError(
      'unreachable',
      bundle ? `the bundle holds no ${kind} from it` : 'it was not asked, and no bundle was given',
    );
  const replies =
    (kind: string) =>
    (servers: readonly Server[], subject: Uint8Array): Promise<Replies> =>
      Promise.allSettled(servers.map(async (server) => find(server, subject) ?? Promise.reject(missingError(kind))));

  return {
    nonce: bundle?.nonce ?? '',
    isFresh: false,
    statuses: replies('status'),
    rosters: replies('roster'),
    history: (_server, tag) => singlePage(histories.get(toHex(tag)) ?? new Uint8Array()),
    tags: () => singlePage(bundle?.tags ?? new Uint8Array()),
    timeline(server, tag) {
      const pages = decodeBundle(find(server, tag)?.timeline ?? new Uint8Array());
      return async () => {
        const page = pages.next();
        return page.done ? Promise.reject(missingError('timeline')) : parseUtf8(page.value, 'the timeline');
      };
    },
  };
}
