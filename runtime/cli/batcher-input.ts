import { messageOf } from "../base/thrown";
import { count } from "../base/words";
import type { AddedRows } from "../contracts/batchers/status";
import type { PipelineInfo } from "../contracts/data/status";
import { troupeError, TroupeError } from "../contracts/errors/errors";
import type { Dataset, NamedBatcher } from "../sdk";
import { RowAdder } from "../sdk/tools/batchers";
import type { Context } from "./context";

const ROWS_AT_ONCE = 10_000;

/** Adds the rows of a dataset. If it fails or is interrupted half way, it says exactly what was added. */
export async function addDataset(
  batcher: NamedBatcher,
  dataset: Dataset<unknown>,
  context: Context,
): Promise<AddedRows> {
  const { output } = context;
  const { name } = batcher;
  let adder: RowAdder | undefined;
  const reportInterruption = (signal: NodeJS.Signals): void => {
    const message = `Interrupted. ${adder?.describeProgress() ?? `No rows were added to "${name}".`}`;
    output.note(message);
    if (output.isJson) output.failure(troupeError("CLOSED", message));
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", reportInterruption).once("SIGTERM", reportInterruption);
  try {
    // Counting reads the whole file first, so that a bad row is found before any row has been added.
    let reading: PipelineInfo | undefined;
    const onProgress = (info: PipelineInfo): void => {
      reading = info;
    };
    const total = await dataset.count({ onProgress });
    adder = new RowAdder(batcher, total);
    await addInSteps(
      adder,
      dataset.quietly(),
      context,
      `"${name}" is full, so this waits until batches are taken from it.`,
    );

    const warnings = [...(reading?.warnings ?? [])];
    if (adder.added !== total) {
      const warning = `The file changed while it was read: it had ${count(total, "row")} at first.`;
      output.note(warning);
      warnings.push(warning);
    }
    const failuresFile = reading?.failuresFile ?? undefined;
    return { name, added: adder.added, warnings: warnings.length > 0 ? warnings : undefined, failuresFile };
  } finally {
    process.off("SIGINT", reportInterruption).off("SIGTERM", reportInterruption);
  }
}

/** `waiting` is what to say of a step that takes a while. */
async function addInSteps(
  adder: RowAdder,
  dataset: Dataset<unknown>,
  { output }: Context,
  waiting: string,
): Promise<void> {
  try {
    for await (const rows of dataset.batches({ batchSize: ROWS_AT_ONCE })) {
      await output.whileWaiting(adder.add(rows), waiting);
    }
  } catch (error) {
    if (!adder.hasBegun) throw error;
    const code = error instanceof TroupeError ? error.code : "INTERNAL";
    throw troupeError(code, `${adder.describeProgress()} Adding stopped there: ${messageOf(error)}`);
  }
}
