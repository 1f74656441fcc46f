import type { CommandHandler } from "../command-context";
import { peekDocument } from "./documents";
import { findBatcher, pickBatcher, requestFor, waitFor } from "./pick-batcher";
import { reloadLenses, rowLimitFor } from "./row-limit";

export const peekBatcher: CommandHandler = async (context, row) => {
  const title = "Look Inside Batcher";
  const { info, batcher } = await pickBatcher(context, row, title);
  const { name } = info;
  const rowLimit = await rowLimitFor(row, title, info.rows);
  const rows = await waitFor(`Looking inside "${name}"`, batcher.peek(rowLimit));
  // A batcher that was still starting had not counted its rows.
  const current = await findBatcher(context, name);
  const { lines, hasMore } = peekDocument(current, rows, rowLimit);
  const lenses = reloadLenses("peekBatcher", { ...requestFor(context, info), document: { rowLimit } }, hasMore);
  const options = { lenses, preserveFocus: row !== undefined };
  await context.inspector.showText(`${name} (rows)`, context.monitor.root, lines.join("\n"), options);
};
