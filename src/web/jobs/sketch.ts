import { describeError } from '../../../proofs/report/answers.js';
import { isExactlyDated } from '../../../proofs/report/times.js';
import type { ChainState } from '../../../proofs/verdict/chain-state.js';
import type { Witnessing } from '../../../proofs/verdict/decide.js';
import type { Server } from '../../../proofs/verdict/inputs.js';
import { serversOf } from '../../../proofs/verdict/poll.js';
import { anchoredLength } from '../../../proofs/verdict/statuses.js';

const ANCHORS_DRAWN = 60;

/** What one server said of a chain, once it was checked. */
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
  /** Whether the log's clock dates the anchors, as it does only when the log is trusted. */
  isLogsClock: boolean;
  /** Whether each anchor has a time of its own, rather than that of a later one. */
  isExactlyDated: boolean;
}

export function sketchOf(witnessing: Witnessing): Sketch {
  const [{ policy }, { state }] = [witnessing.question, witnessing];
  const longest = state.anchored;
  const anchors: number[] = [];
  let [anchorCount, previous] = [0, 0];
  for (const { length } of state.anchors) {
    if (length === previous) continue;
    [anchorCount, previous] = [anchorCount + 1, length];
    if (length === longest || length - (anchors.at(-1) ?? -Infinity) >= longest / ANCHORS_DRAWN) anchors.push(length);
  }
  const servers = serversOf([...state.answers, ...state.silent]);
  const voices = [...policy.witnesses, undefined].map((witness) =>
    voiceOf(
      servers.find((one) => one.witness === witness)!,
      state,
    ),
  );
  return {
    anchors,
    anchorCount,
    voices,
    isLogsWord: policy.quorum === 'none',
    isLogsClock: state.timelines.some(({ server }) => !server.witness),
    isExactlyDated: isExactlyDated(witnessing),
  };
}

function voiceOf(server: Server, { answers, silent }: ChainState): Voice {
  const refusal = silent.find((one) => one.server === server);
  const longestFirst = answers.toSorted((a, b) => anchoredLength(b) - anchoredLength(a));
  const own = longestFirst.find((answer) => answer.server === server);
  const [cosigned] = longestFirst.flatMap((answer) =>
    answer.checkpoint.cosigners
      .filter(({ witness }) => witness === server.witness)
      .map(({ time }) => ({ anchored: anchoredLength(answer), time })),
  );
  return {
    name: server.name,
    isWitness: server.witness !== undefined,
    silence: refusal && describeError(refusal.error),
    anchored: own ? anchoredLength(own) : 0,
    times: own?.latest && own.times && { first: own.times.first, last: own.times.last },
    cosigned,
  };
}
