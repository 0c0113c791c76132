import { countWithNoun } from '../../proofs/report/words.js';
import { formatTime } from '../../proofs/time.js';
import { mark, note, table } from './components.js';
import { h, type Child } from './markup.js';
import type { ServerSummary } from './chain-details.js';
import type { ChainResult } from './check.js';

export function partyName(name: string, isWitness: boolean): Child {
  return [h('bdi', '', name), h('div', 'quiet', isWitness ? 'witness' : 'the log itself')];
}

function row({ name, isWitness, silence, anchored, times, cosigned }: ServerSummary): Child[] {
  const isOnlyCosigned = cosigned !== undefined && cosigned.anchored > anchored;
  const said = [
    silence === undefined
      ? h('div', '', anchored > 0 ? `${countWithNoun(anchored, 'record')} anchored` : 'Knows of no anchor')
      : mark('plain', 'No valid answer'),
    isOnlyCosigned &&
      h('div', 'quiet', `Cosigned a checkpoint with the anchor of ${countWithNoun(cosigned.anchored, 'record')}`),
  ];
  const dated = (label: string, seconds: number): Child =>
    h('div', '', h('span', 'quiet', `${label} `), h('span', 'time', formatTime(seconds)));
  const when = [
    times && silence === undefined && [dated('first anchor', times.first), dated('latest', times.last)],
    isOnlyCosigned && cosigned.time > 0 && dated('cosigned', cosigned.time),
  ];
  return [partyName(name, isWitness), said, when.some(Boolean) ? when : '–'];
}

export function serversTable({ details }: ChainResult): Child {
  if (!details) return note('Nobody was asked, because there was no policy.');
  return [
    table(['Who', 'Signed word', 'When'], details.servers.map(row)),
    note('Each vouches for what was anchored, by its own clock. None has seen your file.'),
  ];
}
