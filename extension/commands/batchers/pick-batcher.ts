import { unlessAborted } from "../../../runtime/base/unless-aborted";
import { count } from "../../../runtime/base/words";
import type { BatcherInfo } from "../../../runtime/contracts/batchers/status";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import type { NamedBatcher } from "../../../runtime/sdk";
import { Batchers } from "../../../runtime/sdk/tools/batchers";
import { applicable, joinNotes } from "../../../runtime/views/notes";
import { rowId } from "../../../runtime/views/row-ids";
import { stateLabel } from "../../../runtime/views/states";
import { rowAction } from "../../row-action";
import { bareRow, type Row } from "../../tree/row";
import type { CommandContext } from "../command-context";
import { choose } from "../prompts";
import { cancellable } from "../prompts/progress";

export interface PickedBatcher {
  readonly info: BatcherInfo;
  readonly batcher: NamedBatcher;
}

/** What a button of a notification, or a lens in a document, passes to a batcher's command. */
export interface BatcherRequest extends Row {
  /** The set-aside batch that the command is about. */
  readonly batchId?: string;
  /** Set if the request comes from a lens: how many rows the lens's document shows. */
  readonly document?: { readonly rowLimit: number };
  /** Whether the user is to be asked for another `rowLimit`. */
  readonly wantsMore?: boolean;
}

/**
 * The row's batcher or, from the palette, the user's choice, in which those that the command `fits` come first. Its
 * figures are fresh, which a row's may not be.
 */
export async function pickBatcher(
  context: CommandContext,
  row: Row | undefined,
  title: string,
  fits: (batcher: BatcherInfo) => boolean = () => true,
): Promise<PickedBatcher> {
  const { name } = row?.subject.kind === "batcher" ? row.subject.batcher : await chooseBatcher(context, title, fits);
  const batcher = await new Batchers(context.monitor.client).get(name);
  return { batcher, info: await findBatcher(context, name) };
}

export async function findBatcher({ monitor }: CommandContext, name: string): Promise<BatcherInfo> {
  const batchers = await new Batchers(monitor.client).list();
  const found = batchers.find((batcher) => batcher.name === name);
  if (!found) throw troupeError("BATCHER_NOT_FOUND", `Batcher "${name}" has been deleted.`);
  return found;
}

/** Waits for a call, but lets the user stop waiting, since a batcher that cannot start keeps its calls for ever. */
export function waitFor<T>(title: string, call: Promise<T>): Promise<T> {
  return cancellable(title, (signal) => unlessAborted(call, signal));
}

/** Runs calls that may have to wait for room in the batcher, and says so while they do. */
export function waitForRoom(
  { monitor }: CommandContext,
  name: string,
  title: string,
  task: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  return cancellable(title, task, () => {
    const isFull = monitor.status?.batchers.some((batcher) => batcher.name === name && batcher.waitingProducers > 0);
    return isFull ? "It is full, so this waits until batches are taken from it." : "Working…";
  });
}

export function requestFor({ monitor }: CommandContext, batcher: BatcherInfo): BatcherRequest {
  return { ...bareRow(rowId.batcher(batcher.name), { kind: "batcher", batcher }), root: monitor.root };
}

/** A notification's button that runs another command on the batcher. */
export function actionOn(context: CommandContext, batcher: BatcherInfo, command: string): () => unknown {
  return rowAction(context.monitor, `troupe.${command}`, requestFor(context, batcher));
}

async function chooseBatcher(
  { monitor }: CommandContext,
  title: string,
  fits: (batcher: BatcherInfo) => boolean,
): Promise<BatcherInfo> {
  const batchers = await new Batchers(monitor.client).list();
  if (batchers.length === 0) {
    throw troupeError("BATCHER_NOT_FOUND", 'There is no batcher yet. Run "Troupe: Create Batcher" first.');
  }
  const choices = batchers
    .toSorted((a, b) => Number(fits(b)) - Number(fits(a)))
    .map((value) => ({ label: value.name, description: describeChoice(value), value }));
  return choose(title, "Pick a batcher", choices);
}

function describeChoice({ state, rows, batchSize, failedBatches, done }: BatcherInfo): string {
  if (state !== "ALIVE") return stateLabel(state);
  return joinNotes(
    applicable([
      count(rows, "row"),
      failedBatches > 0 && `${count(failedBatches, "batch", "batches")} set aside`,
      done && "done",
      `batches of ${batchSize}`,
    ]),
  );
}
