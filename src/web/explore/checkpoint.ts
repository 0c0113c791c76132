import { countWithNoun, duration, firstFew, formatCount } from '../../../proofs/report/words.js';
import { formatTime } from '../../../proofs/time.js';
import type { WitnessProgress } from '../../client/witness-progress.js';
import { code, facts, mark, note, section, sentence, table, type Tone } from '../../view/components.js';
import { h, type Child } from '../../view/markup.js';
import { partyName } from '../../view/servers.js';
import type { CheckpointOverview } from '../jobs/checkpoint-overview.js';
import type { Agreement, Peer } from '../jobs/peers.js';
import { trustBanner } from './trust-banner.js';

const AGREEMENTS: Record<Agreement, [Tone, string]> = {
  same: ['good', 'Same tree'],
  consistent: ['good', 'Consistent'],
  forked: ['bad', 'Another history'],
  'bad-proof': ['bad', 'The proof fails'],
  'no-proof': ['plain', 'No proof to be had'],
};

const behind = (lag: number): string => `${countWithNoun(lag, 'leaf', 'leaves')} behind`;

function describeAge(seconds: number): string {
  const age = Math.floor(Date.now() / 1000) - seconds;
  return age < 0 ? 'ahead of this computer’s clock' : `${duration(age)} old`;
}

function peerRow(peer: Peer, largest: number): Child[] {
  const name = partyName(peer.name, peer.isWitness);
  if ('silence' in peer)
    return [name, [mark('doubt', 'No valid answer'), h('div', 'quiet', sentence(peer.silence))], '–', '–'];
  const { size, cosignedAt: time, agreement } = peer;
  return [
    name,
    [h('div', '', formatCount(size)), size < largest && mark('doubt', behind(largest - size))],
    time === undefined ? '–' : [h('span', 'time', formatTime(time)), h('div', 'quiet', describeAge(time))],
    agreement ? mark(...AGREEMENTS[agreement]) : '–',
  ];
}

function progressRow({ names, lag, isFailing }: WitnessProgress): Child[] {
  return [
    h('bdi', '', names),
    lag > 0 ? mark('doubt', behind(lag)) : 'No lag',
    isFailing ? mark('bad', 'Stopped: the log gets no cosignature') : 'No error',
  ];
}

function warnOfLag(progress: readonly WitnessProgress[]): string | undefined {
  const lagging = progress
    .filter(({ lag, isFailing }) => lag > 0 || isFailing)
    .map(({ names, lag, isFailing }) => `${names} is ${isFailing ? 'stopped, and ' : ''}${behind(lag)}`);
  if (lagging.length === 0) return undefined;
  return `By the log’s own word, ${firstFew(lagging, '; ')}. A leaf is in no checkpoint until a quorum has it.`;
}

export function checkpointView(overview: CheckpointOverview): Child {
  const { url, origin, size, root, signers, trust, peers, progress } = overview;
  const sizes = peers.flatMap((peer) => ('size' in peer ? peer.size : []));
  const largest = Math.max(trust.kind === 'refused' ? 0 : size, ...sizes);
  const witnesses =
    trust.kind === 'unchecked'
      ? note('Give a policy to ask each of its witnesses how far it has got.')
      : [
          table(
            ['Who', 'Leaves', 'Cosigned', 'Against this checkpoint'],
            peers.map((peer) => peerRow(peer, largest)),
          ),
          note('Each was asked at its address, and its signatures were checked.'),
        ];
  const lag =
    progress.length > 0
      ? [table(['Witness', 'Lag', 'Last attempt'], progress.map(progressRow)), note('Nothing signs this.')]
      : note('The log does not say, so leaves may be waiting for a witness.');
  return h(
    'article',
    { class: 'card report', 'aria-label': 'Checkpoint' },
    trustBanner(`A checkpoint of ${countWithNoun(size, 'leaf', 'leaves')}`, trust, { warning: warnOfLag(progress) }),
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
    section('Lag, by the log’s own word', lag),
    section('What each has signed', witnesses),
  );
}
