import * as vscode from "vscode";
import { formatNumber } from "../../../runtime/base/words";
import { askWholeNumber } from "../prompts";
import type { BatcherRequest } from "./pick-batcher";

const DEFAULT_ROW_LIMIT = 100;
const MAX_ROW_LIMIT = 100_000;

/** How many of `total` rows a document is to show. A row of the tree asks nothing, and the palette only if they are many. */
export async function rowLimitFor(request: BatcherRequest | undefined, title: string, total: number): Promise<number> {
  const isFromPalette = request?.subject.kind !== "batcher";
  const limit = request?.document?.rowLimit ?? DEFAULT_ROW_LIMIT;
  const shouldAsk = isFromPalette ? total > limit : request.wantsMore;
  if (!shouldAsk) return limit;
  const offered = isFromPalette ? limit : Math.min(10 * limit, MAX_ROW_LIMIT);
  const prompt = `How many rows to show, of ${formatNumber(total)}${total > MAX_ROW_LIMIT ? ". The command line prints any number" : ""}`;
  return askWholeNumber({ title, prompt, value: offered, most: MAX_ROW_LIMIT });
}

/** The lenses on a document's first line. They run `command`, which made the document, again. */
export function reloadLenses(command: string, request: BatcherRequest, hasMore: boolean): vscode.CodeLens[] {
  const refresh = lensOn(0, "Refresh", command, request);
  return hasMore ? [refresh, lensOn(0, "Show More Rows…", command, { ...request, wantsMore: true })] : [refresh];
}

export function lensOn(line: number, title: string, command: string, request: BatcherRequest): vscode.CodeLens {
  const range = new vscode.Range(line, 0, line, 0);
  return new vscode.CodeLens(range, { title, command: `troupe.${command}`, arguments: [request] });
}
