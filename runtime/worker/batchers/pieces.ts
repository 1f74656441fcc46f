import { codeOf, messageOf } from "../../base/thrown";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { Frame, valueFrame } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { type Block, RowState, type StoredRow } from "./block";
import { rowsIn } from "./row-records";

/** A piece ends at about this size, as estimated from the average row of each block. */
const PIECE_BYTES = 16 * 1024 ** 2;
/** It also ends before its blocks pass this size together, which bounds it however uneven their rows are. */
const MAX_BLOCK_BYTES = 512 * 1024 ** 2;

/** Says that these rows can never come out. Any other failure to read them, such as a lack of descriptors, may pass. */
export class UnreadableRows extends Error {
  constructor(
    readonly includes: (row: StoredRow) => boolean,
    cause: unknown,
  ) {
    super(messageOf(cause), { cause });
  }
}

/** Reads rows from disk, and sends them as the answers to calls. */
export class RowSender {
  constructor(private readonly revive: ReviveHandle) {}

  /**
   * Answers with as many of the rows as make a piece, which is at least one. `wrap` makes the answer from their values.
   * If the rows are `delivered`, the other rows of their blocks are soon wanted too, and stay decoded.
   */
  sendPiece(
    call: IncomingCall,
    rows: Iterable<StoredRow>,
    purpose: "delivered" | "shown",
    wrap: (values: unknown[], last: StoredRow | undefined) => unknown = (values) => values,
  ): void {
    const piece = firstPieceOf(rows);
    const values = this.valuesOf(piece, purpose);
    for (let length = piece.length; ; length = Math.ceil(length / 2)) {
      try {
        return call.answerWith(valueFrame(Frame.result, call.id, wrap(values.slice(0, length), piece[length - 1])));
      } catch (error) {
        // A record of format 1 may hold the rows of several calls, and so be larger than a frame.
        if (length <= 1) throw new UnreadableRows((row) => row === piece[0], error);
      }
    }
  }

  valuesOf(rows: readonly StoredRow[], purpose: "delivered" | "shown"): unknown[] {
    const blocks = new Map<Block, { readonly values: unknown[]; wanted: number }>();
    const result = rows.map(({ block, index }) => {
      let decoded = blocks.get(block);
      if (!decoded) {
        const kept = block.states[index] === RowState.setAside ? undefined : block.values;
        decoded = { values: kept ?? this.#decode(block), wanted: 0 };
        blocks.set(block, decoded);
      }
      decoded.wanted++;
      return decoded.values[index];
    });
    for (const [block, { values, wanted }] of blocks) {
      if (purpose === "delivered" && wanted < block.unfinished) block.keep(values);
    }
    return result;
  }

  #decode(block: Block): unknown[] {
    let record: Buffer | undefined;
    try {
      record = block.file.read(block.offset, block.bytes);
      return rowsIn(record, this.revive);
    } catch (error) {
      if (!record && codeOf(error) !== "ENOENT") throw error;
      throw new UnreadableRows((row) => row.block === block, error);
    }
  }
}

/** A piece never ends between neighbours in one block. They arrived in one frame, and would be decoded twice. */
function firstPieceOf(rows: Iterable<StoredRow>): StoredRow[] {
  const piece: StoredRow[] = [];
  const blocks = new Set<Block>();
  let estimatedBytes = 0;
  let blockBytes = 0;
  let previous: Block | undefined;
  for (const row of rows) {
    const { block } = row;
    if (block !== previous) {
      if (!blocks.has(block)) blockBytes += block.bytes;
      if (previous && (estimatedBytes >= PIECE_BYTES || blockBytes > MAX_BLOCK_BYTES)) break;
      blocks.add(block);
      previous = block;
    }
    estimatedBytes += block.rowBytes;
    piece.push(row);
  }
  return piece;
}
