import { singlePage } from '../anchor/history.js';
import type { Question } from '../anchor/status.js';
import { toHex } from '../encoding.js';
import { AnchorlogError, quote } from '../errors.js';
import { formatTime } from '../time.js';
import { chooseOrigin, type PolicyWitness } from '../tlog/policy.js';
import { Panel, type Trust } from '../verdict/panel.js';
import type { Source } from '../verdict/parties.js';
import { parseBundleFile, partyKey, type Bundle } from './format.js';

type Expectation = Omit<Trust, 'findSource' | 'recorded'> & { tenant: string };

/** A panel whose parties say again what the bundle holds of them. @throws `malformed`, `bad-argument` */
export function replayBundle(file: Uint8Array, expected: Expectation): Panel {
  const bundle = parseBundleFile(file);
  const mismatch = findMismatch(bundle, expected);
  if (mismatch) throw new AnchorlogError('bad-argument', `the bundle ${mismatch}`);

  const keyOf = (party: string, subject: Uint8Array, asOf: number | undefined): string =>
    `${toHex(subject)} ${asOf} ${party}`;
  const answers = new Map(bundle.answers.map((answer) => [keyOf(answer.party, answer.subject, answer.asOf), answer]));
  const histories = new Map(bundle.histories.map(([tag, anchors]) => [toHex(tag), anchors]));
  const absent = (kind: string): Promise<never> =>
    Promise.reject(new AnchorlogError('unreachable', `the bundle holds no ${kind} from it`));

  const sourceOf = (party: string): Source => {
    const answer = (kind: string, subject: Uint8Array, { asOf }: Question): Promise<unknown> => {
      const found = answers.get(keyOf(party, subject, asOf));
      return found
        ? Promise.resolve({ [kind]: found.note, checkpoint: found.checkpoint, proof: found.proof })
        : absent(kind);
    };
    return {
      status: (tag, question) => answer('status', tag, question),
      roster: (tenant, question) => answer('roster', tenant, question),
      history: (tag, after) => singlePage(histories.get(toHex(tag)) ?? new Uint8Array())(after),
      tags: (_tenant, after) => singlePage(bundle.tags)(after),
      checkpoint: () => absent('latest checkpoint'),
      tile: () => absent('tile'),
    };
  };
  const { origin, nonce, asOf } = bundle;
  const findSource = (_origin: string, witness?: PolicyWitness): Source => sourceOf(partyKey(witness));
  return new Panel({ ...expected, origin, nonce, asOf, findSource, recorded: true });
}

function findMismatch(bundle: Bundle, { policy, tenant, origin, asOf, nonce }: Expectation): string | undefined {
  const log = chooseOrigin(policy, origin);
  if (bundle.origin !== log) return `is of the log ${quote(bundle.origin)}, not ${quote(log)}`;
  if (bundle.tenant !== tenant) return `is of the tenant ${quote(bundle.tenant)}, not ${quote(tenant)}`;
  if (nonce !== undefined && bundle.nonce !== nonce) return 'was made with another nonce, so it may be an old one';
  // A nonce asks for the present, and an early time would answer with the past.
  if (nonce !== undefined && asOf === undefined && bundle.asOf !== undefined) {
    const time = formatTime(bundle.asOf);
    return `was made as of ${time}, so it excuses the lack of all that was anchored later; if you asked for that time, repeat it with --as-of`;
  }
  if (asOf === undefined || bundle.asOf === asOf) return undefined;
  return `was made ${bundle.asOf === undefined ? 'with no as-of time' : `as of ${formatTime(bundle.asOf)}`}, and cannot answer for ${formatTime(asOf)}`;
}
