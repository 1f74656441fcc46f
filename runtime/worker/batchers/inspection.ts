// The calls that show a batcher's rows without taking them.

import { troupeError } from "../../contracts/errors/errors";
import type { IncomingCall } from "../../rpc/incoming-call";
import { numberOf } from "./block";
import { readFailed } from "./consumer-line";
import type { Deliveries } from "./deliveries";
import { type RowSender, UnreadableRows } from "./pieces";
import type { RowJournal } from "./row-journal";

/** Answers a call of `peek`. */
export function showOldestRows(call: IncomingCall, name: string, journal: RowJournal, sender: RowSender): void {
  const [from, limit] = call.args as [number, number];
  try {
    sender.sendPiece(call, firstOf(journal.oldest(from), limit), "shown", (rows, last) => ({
      rows,
      next: last ? numberOf(last) + 1 : from,
    }));
  } catch (error) {
    if (!(error instanceof UnreadableRows)) throw readFailed(name, error);
    const message = `Batcher "${name}" holds rows that cannot be read (${error.message}). They are set aside when their batch is taken. Until then, peek at fewer rows.`;
    throw troupeError("BAD_DATA", message);
  }
}

/** Answers a call of `failedRows`. */
export function showFailedRows(call: IncomingCall, name: string, deliveries: Deliveries, sender: RowSender): void {
  const [id, from] = call.args as [string, number];
  const batch = deliveries.failedBatch(id);
  if (!batch) return call.resolve(null);
  try {
    sender.sendPiece(call, batch.rows.slice(from), "shown");
  } catch (error) {
    if (!(error instanceof UnreadableRows)) throw readFailed(name, error);
    call.resolve([]);
  }
}

function* firstOf<T>(items: Iterable<T>, limit: number): Generator<T, void> {
  let left = limit;
  for (const item of items) {
    if (left-- <= 0) return;
    yield item;
  }
}
