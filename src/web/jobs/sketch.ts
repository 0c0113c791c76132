import { anchoredLength } from '../../../proofs/verdict/answers.js';
import type { Party } from '../../../proofs/verdict/parties.js';
import type { Testimony } from '../../../proofs/verdict/testimony.js';

const ANCHORS_DRAWN = 60;

/** What one party said of a chain, once it was checked. */
export interface Voice {
  name: string;
  isWitness: boolean;
  /** Why it counts as silent, if it does. */
  silence?: string;
  /** The length of the latest anchor that it names. */
  anchored: number;
  /** When it took the first and that anchor, by its own clock. */
  times?: { first: number; last: number };
  /** The longest anchor under a checkpoint that it cosigned, as anyone showed it. */
  cosigned?: { anchored: number; time: number };
}

/** What the page shows beyond the report. The verdict owes nothing to it. */
export interface Sketch {
  /** The lengths of as many as can be told apart, with the last. */
  anchors: number[];
  anchorCount: number;
  voices: Voice[];
  /** Under `quorum none`, where an anchor counts with no witness. */
  isLogsWord: boolean;
}

export function sketchOf(testimony: Testimony): Sketch {
  const longest = testimony.answers.all.reduce((most, answer) => Math.max(most, anchoredLength(answer)), 0);
  const anchors: number[] = [];
  let [anchorCount, previous] = [0, 0];
  for (const { length } of testimony.evidence.anchors) {
    if (length === previous) continue;
    [anchorCount, previous] = [anchorCount + 1, length];
    if (length === longest || length - (anchors.at(-1) ?? -Infinity) >= longest / ANCHORS_DRAWN) anchors.push(length);
  }
  const [log, ...witnesses] = testimony.panel.parties.map((party) => voiceOf(party, testimony));
  return { anchors, anchorCount, voices: [...witnesses, log!], isLogsWord: testimony.panel.policy.quorum === 'none' };
}

function voiceOf(party: Party, { answers }: Testimony): Voice {
  const longestFirst = answers.all.toSorted((a, b) => anchoredLength(b) - anchoredLength(a));
  const own = longestFirst.find((answer) => answer.party === party);
  const [cosigned] = longestFirst.flatMap((answer) =>
    answer.checkpoint.cosigners
      .filter(({ witness }) => witness === party.witness)
      .map(({ time }) => ({ anchored: anchoredLength(answer), time })),
  );
  return {
    name: party.name,
    isWitness: party.witness !== undefined,
    silence: answers.silent.find((one) => one.party === party)?.cause,
    anchored: own ? anchoredLength(own) : 0,
    times: own?.latest && own.times && { first: own.times.first, last: own.times.last },
    cosigned,
  };
}
