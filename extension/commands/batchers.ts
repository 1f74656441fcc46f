import { count } from "../../runtime/base/words";
import { batcherOptions, maxRowsOf } from "../../runtime/contracts/batchers/options";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import { nameProblem } from "../../runtime/contracts/names";
import type { BatcherOptions } from "../../runtime/contracts/options/types";
import { Batchers } from "../../runtime/sdk/tools/batchers";
import { describeBatches, describeDeletion } from "../../runtime/views/batcher-messages";
import type { Actions } from "../notifier";
import { actionOn, findBatcher, pickBatcher, waitForRoom } from "./batchers/pick-batcher";
import type { CommandHandler } from "./command-context";
import { askText, askWholeNumber, confirm } from "./prompts";
import { MoreOptions } from "./prompts/more-options";
import { working } from "./prompts/progress";

export { addBatcherRows } from "./batchers/add-rows";
export { discardFailedBatches, requeueFailedBatches, showFailedBatches } from "./batchers/failed-batches";
export { peekBatcher } from "./batchers/peek";
export { takeBatch } from "./batchers/take-batch";

export const createBatcher: CommandHandler = async (context) => {
  const { monitor, notifier, sidebar } = context;
  const title = "Create Batcher";
  const batchers = new Batchers(monitor.client);
  const more = new MoreOptions(title, batcherOptions.omit("batchSize"));
  const typedName = await askText({
    title,
    prompt: "The name to call the batcher by",
    more,
    problemOf(text) {
      const problem = nameProblem(text.trim());
      return problem && `The name ${problem}.`;
    },
  });
  const name = typedName.trim();
  const former = (await batchers.list()).find((batcher) => batcher.name === name);
  if (former) more.startFrom(optionsOf(former));
  const notice = former ? `. "${name}" exists already, and only its maxDeliveries can be changed` : "";
  const batchSize = await askWholeNumber({
    title,
    prompt: `Rows in each batch${notice}`,
    value: former?.batchSize ?? 256,
    more,
  });
  const options = { ...more.values, batchSize };
  await working(`Creating ${name}`, () => batchers.create(name, options));

  const created = await findBatcher(context, name);
  const actions: Actions = created.done ? {} : { "Add Rows": actionOn(context, created, "addBatcherRows") };
  notifier.info(
    former ? describeRecreation(former, created, options) : `Batcher "${name}" ${describeBatches(created)}.`,
    actions,
  );
  await sidebar.reveal();
};

export const markBatcherDone: CommandHandler = async (context, row) => {
  const { info, batcher } = await pickBatcher(context, row, "Mark Batcher Done", ({ done }) => !done);
  const { name } = info;
  if (info.done) return context.notifier.info(`Batcher "${name}" is done already.`);
  const detail = "It will take no more rows, and will release its last, short batch. This cannot be undone.";
  await confirm(`Mark batcher "${name}" done?`, detail, "Mark Done");
  await waitForRoom(context, name, `Marking "${name}" done`, async (signal) => {
    try {
      await batcher.done({ signal });
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  });
  // A call may have had its turn just before it was cancelled.
  const { done } = await findBatcher(context, name);
  context.notifier.info(
    `Batcher "${name}" ${done ? "takes no more rows" : "was not marked done, and still takes rows"}.`,
  );
};

export const deleteBatcher: CommandHandler = async (context, row) => {
  const { info } = await pickBatcher(context, row, "Delete Batcher");
  const { name } = info;
  await confirm(`Delete batcher "${name}"?`, describeDeletion(info), "Delete");
  await working(`Deleting ${name}`, () => new Batchers(context.monitor.client).delete(name));
  context.notifier.info(`Deleted batcher "${name}".`);
};

/** The status gives `maxRows` even where it is the default, which is no option of the user's. */
function optionsOf(batcher: BatcherInfo): BatcherOptions {
  const { maxRows, ...others } = batcherOptions.select(batcher);
  return maxRows === maxRowsOf(others) ? others : { ...others, maxRows };
}

/** What came of creating a batcher that existed. */
function describeRecreation(before: BatcherInfo, after: BatcherInfo, asked: BatcherOptions): string {
  const { name, rows, maxDeliveries } = after;
  if (maxDeliveries !== before.maxDeliveries) return `Batcher "${name}" now ${describeBatches(after)}.`;
  const unchanged = `Batcher "${name}" exists already, with ${count(rows, "row")}, and was left as it is.`;
  const hasKeptLimit = asked.maxDeliveries !== maxDeliveries;
  return hasKeptLimit ? `${unchanged} Its maxDeliveries can be raised here, but not removed.` : unchanged;
}
