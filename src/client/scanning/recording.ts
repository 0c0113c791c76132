import { serverKey, type BundledScan } from '../../../proofs/bundle/format.js';
import type { TileSource } from '../../../proofs/tlog/tile-reader.js';
import type { Evidence } from '../../../proofs/verdict/inputs.js';

type ScanEvidence = Pick<Evidence, 'checkpoint' | 'keptCheckpoints' | 'leaves'>;

/** Passes on what a scan asks for, and keeps it for a bundle. */
export class ScanRecording {
  readonly evidence: ScanEvidence;
  readonly #scan: Omit<BundledScan, 'leaves'> = { latest: [], kept: [] };
  readonly #leaves = new WeakMap<TileSource, Uint8Array[]>();

  /** @param maxBytes the size at which to stop reading leaves. */
  constructor(source: ScanEvidence, maxBytes: number) {
    const [scan, recorded] = [this.#scan, this.#leaves];
    this.evidence = {
      checkpoint: (server, silence) =>
        source.checkpoint(server, silence)?.then((note) => (scan.latest.push([serverKey(server.witness), note]), note)),
      async *keptCheckpoints() {
        scan.kept = [];
        for await (const note of source.keptCheckpoints()) yield (scan.kept.push(note), note);
      },
      *leaves(holders) {
        for (const holder of source.leaves(holders)) {
          let bytes = 0;
          const leaves: Uint8Array[] = [];
          const recording: TileSource = {
            async tile(tile) {
              if (bytes > maxBytes) throw new Error(`a bundle holds at most ${maxBytes} bytes, and the log has more`);
              const bundle = (leaves[tile.index] = await holder.tile(tile));
              bytes += bundle.length;
              return bundle;
            },
          };
          recorded.set(recording, leaves);
          yield recording;
        }
      },
    };
  }

  /** @param source the one whose leaves the scan took, if it took any. */
  result(source: TileSource | undefined): BundledScan | undefined {
    const leaves = source && Array.from(this.#leaves.get(source)!, (bundle) => bundle ?? new Uint8Array());
    return leaves && { ...this.#scan, leaves };
  }
}
