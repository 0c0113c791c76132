import { code, count, facts, mark, note, number, section, sentence, table, time, type Tone } from '../components.js';
import { h, type Child } from '../dom.js';
import type { CheckpointOverview } from '../jobs/checkpoint-overview.js';
import type { Agreement, Peer } from '../jobs/peers.js';
import { partyName } from '../report/servers.js';
import { trustBanner } from './trust-banner.js';

const AGREEMENTS: Record<Agreement, [Tone, string]> = {
  same: ['good', 'Same tree'],
  consistent: ['good', 'Consistent'],
  forked: ['bad', 'Another history'],
  'bad-proof': ['bad', 'The proof fails'],
  'no-proof': ['plain', 'No proof to be had'],
};

function describeAge(seconds: number): string {
  const age = Math.floor(Date.now() / 1000) - seconds;
  if (age < 0) return 'ahead of this computer’s clock';
  if (age < 120) return `${count(age, 'second')} old`;
  if (age < 7200) return `${count(Math.floor(age / 60), 'minute')} old`;
  return age < 172_800
    ? `${count(Math.floor(age / 3600), 'hour')} old`
    : `${count(Math.floor(age / 86_400), 'day')} old`;
}

function peerRow(peer: Peer, largest: number): Child[] {
  const name = partyName(peer.name, peer.isWitness);
  if ('silence' in peer)
    return [name, [mark('plain', 'No valid answer'), h('div', 'quiet', sentence(peer.silence))], '–', '–'];
  const { size, cosignedAt, agreement } = peer;
  const lag = size === largest ? 'No lag' : `${count(largest - size, 'leaf', 'leaves')} behind`;
  return [
    name,
    [lag, h('div', 'quiet', `at size ${number(size)}`)],
    cosignedAt === undefined ? '–' : [h('span', 'time', time(cosignedAt)), h('div', 'quiet', describeAge(cosignedAt))],
    agreement ? mark(...AGREEMENTS[agreement]) : '–',
  ];
}

export function checkpointView({ url, origin, size, root, signers, trust, peers }: CheckpointOverview): Child {
  const sizes = peers.flatMap((peer) => ('size' in peer ? peer.size : []));
  const largest = Math.max(trust.kind === 'refused' ? 0 : size, ...sizes);
  const witnesses =
    trust.kind === 'unchecked'
      ? note('Give a policy to ask each of its witnesses how far it has got.')
      : [
          table(
            ['Who', 'Lag', 'Cosigned', 'Against this checkpoint'],
            peers.map((peer) => peerRow(peer, largest)),
          ),
          note(
            'Each was asked at its address, and its signatures were checked. Lag counts from the largest checkpoint seen.',
          ),
        ];
  return h(
    'article',
    { class: 'card report', 'aria-label': 'Checkpoint' },
    trustBanner(`A checkpoint of ${count(size, 'leaf', 'leaves')}`, trust),
    h(
      'div',
      'part',
      facts([
        ['Log', origin],
        ['Root', code(root)],
        ['Signers', [signers.join(', '), ' ', h('span', 'quiet', 'as the checkpoint names them')]],
        ['From', code(url)],
      ]),
    ),
    section('Witnesses', witnesses),
  );
}
