import type { Position, RecordPart } from "../state-records";
import { OVERHEAD_BYTES } from "./limits";

/** Where the latest snapshot of each member lies in one file. */
export class SnapshotIndex {
  /** By the member's key. */
  readonly positions = new Map<string, Position>();
  /** About how much the snapshots would take in a compacted journal. */
  bytes = 0;

  /** `offset` is where the part's record lies. */
  apply(part: RecordPart, offset: number): void {
    if (part.kind !== "state" && part.kind !== "memberRemoval") return;
    const overhead = part.key.length + OVERHEAD_BYTES;
    const old = this.positions.get(part.key);
    if (old) this.bytes -= old.length + overhead;
    if (part.kind === "state") {
      this.bytes += part.length + overhead;
      this.positions.set(part.key, { offset: offset + part.start, length: part.length });
    } else {
      this.positions.delete(part.key);
    }
  }
}
