import { toHex } from '../../proofs/encoding.js';
import { describeError } from '../../proofs/report/answers.js';
import { isExactlyDated } from '../../proofs/report/times.js';
import type { ChainState } from '../../proofs/verdict/chain-state.js';
import type { Witnessing } from '../../proofs/verdict/decide.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { serversOf } from '../../proofs/verdict/poll.js';
import { anchoredLength } from '../../proofs/verdict/statuses.js';

const ANCHORS_DRAWN = 60;

/** What one server's checked answer says about a chain. */
export interface ServerSummary {
  name: string;
  isWitness: boolean;
  /** The reason, if the server counts as silent. */
  silence?: string;
  /** The length of the latest anchor that it names. */
  anchored: number;
  /** When it took the chain's first and latest anchors, by its own clock. */
  times?: { first: number; last: number };
  /** The longest anchor under a checkpoint that it cosigned, in any server's answer. */
  cosigned?: { anchored: number; time: number };
}

/** What is shown about a chain beyond its JSON report. It is for display only, and has no effect on the verdict. */
export interface ChainDetails {
  /** The lengths of the anchors to draw: those far enough apart to be told apart, and the last. */
  anchors: number[];
  anchorCount: number;
  servers: ServerSummary[];
  /** Whether the policy has `quorum none`, under which an anchor counts with no witness. */
  isLogsWord: boolean;
  /** Whether the log's clock dates the anchors, as it does only when the log is trusted. */
  isLogsClock: boolean;
  /** Whether each anchor has a time of its own, rather than that of a later one. */
  isExactlyDated: boolean;
  /** Whether a witness's answer was worked out from the log's leaves. */
  isScanned: boolean;
}

/** Makes the hook that keeps each chain's details, by its tag. */
export function keepDetails(details: Map<string, ChainDetails>): (witnessing: Witnessing) => void {
  return (witnessing) => void details.set(toHex(witnessing.state.tag), collectChainDetails(witnessing));
}

function collectChainDetails(witnessing: Witnessing): ChainDetails {
  const { policy } = witnessing.question;
  const { state } = witnessing;
  const longest = state.anchored;
  const anchors: number[] = [];
  const { history } = state.anchors;
  const beyond = new Set(state.anchors.beyond.map(({ length }) => length));
  const anchorCount = history.size + beyond.size;
  for (const length of [...history.knownLengths(), ...beyond]) {
    if (length === longest || length - (anchors.at(-1) ?? -Infinity) >= longest / ANCHORS_DRAWN) anchors.push(length);
  }
  const servers = serversOf([...state.answers, ...state.silent]);
  const summaries = [...policy.witnesses, undefined].map((witness) =>
    summariseServer(
      servers.find((one) => one.witness === witness)!,
      state,
    ),
  );
  return {
    anchors,
    anchorCount,
    servers: summaries,
    isLogsWord: policy.quorum === 'none',
    isLogsClock: state.timelines.some(({ server }) => !server.witness),
    isExactlyDated: isExactlyDated(witnessing),
    isScanned: state.answers.some(({ signed }) => !signed),
  };
}

function summariseServer(server: Server, { answers, silent }: ChainState): ServerSummary {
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
