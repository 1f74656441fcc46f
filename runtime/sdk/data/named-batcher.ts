import { hasCode, troupeError } from "../../protocol/errors";
import { type Invocation, invoke } from "../calls/invoke";

/** A queue of rows on disk that any process can add to, and that gives them back in batches, in order. */
export class NamedBatcher<Row = unknown> implements AsyncIterable<Row[]> {
  /** @internal */
  constructor(
    readonly name: string,
    private readonly invocation: Invocation,
  ) {}

  /** Adds rows. They are on disk when this resolves. */
  async add(rows: readonly Row[]): Promise<void> {
    if (!Array.isArray(rows))
      throw troupeError("INVALID_ARGUMENT", "add() takes an array of rows. For one row, pass [row].");
    await invoke(this.invocation, "add", [rows]);
  }

  /** Takes the oldest batch, or gives `null` if none is ready. A batch is handed out once. */
  next(): Promise<Row[] | null> {
    return invoke(this.invocation, "next", []) as Promise<Row[] | null>;
  }

  /** Says that no more rows will come, which releases the last, short batch. It is final. */
  async done(): Promise<void> {
    await invoke(this.invocation, "done", []);
  }

  /** Takes batches as they become ready, until the batcher is done and empty. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Row[], void> {
    for (;;) {
      const batch = await invoke(this.invocation, "take", []).catch((error: unknown) => {
        // A consumer spends most of its life waiting, and should outlast a restart that it waits through.
        if (hasCode(error, "ACTOR_UNAVAILABLE")) return undefined;
        throw error;
      });
      if (batch === null) return;
      if (batch) yield batch as Row[];
    }
  }
}
