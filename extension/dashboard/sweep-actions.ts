import { basename, join } from "node:path";
import * as vscode from "vscode";
import { count } from "../../runtime/base/words";
import { hasEnded } from "../../runtime/contracts/jobs/status";
import { readJobTable, writeJobTable } from "../../runtime/sdk/tools/job-table";
import { confirm } from "../commands/prompts";
import { working } from "../commands/prompts/progress";
import { editorUriOf } from "../editor-uri";
import type { Actions, Notifier } from "../notifier";
import type { RuntimeMonitor } from "../runtime-monitor";

const FILE_TYPES = { CSV: ["csv"], TSV: ["tsv"], JSON: ["json"], "JSON Lines": ["jsonl"], Parquet: ["parquet"] };
const CANCELLED_AT_ONCE = 100;
const STATUS_MESSAGE_MS = 5000;

/** Writes these jobs' rows in this order. The values are read afresh, since the page has only shortened ones. */
export async function exportSweep(
  { client }: RuntimeMonitor,
  notifier: Notifier,
  id: string,
  jobs: readonly string[],
): Promise<void> {
  const defaultUri = editorUriOf(join(client.workspace.root, `${id}.csv`));
  const uri = await vscode.window.showSaveDialog({ title: `Export ${id}`, defaultUri, filters: FILE_TYPES });
  if (!uri) return;
  const rows = await working(`Exporting ${id}`, async () => {
    const { columns, cases } = await readJobTable(client, id);
    const byId = new Map(cases.map((each) => [each.id, each]));
    const shown = jobs.flatMap((job) => byId.get(job) ?? []);
    await writeJobTable({ columns, cases: shown }, uri.fsPath);
    return shown.length;
  });
  const isText = !/\.(parquet|pq|gz)$/i.test(uri.path);
  const actions: Actions = isText ? { Open: () => vscode.window.showTextDocument(uri) } : {};
  notifier.info(`Wrote ${count(rows, "row")} of ${id} to ${basename(uri.fsPath)}.`, actions);
}

/** Cancels some jobs of a sweep, and lets the others go on. */
export async function cancelCases(
  { client: { control } }: RuntimeMonitor,
  notifier: Notifier,
  id: string,
  jobs: readonly string[],
): Promise<void> {
  const question = `Cancel ${count(jobs.length, "job")} of ${id}?`;
  await confirm(question, "The metrics that they have logged are kept, and the other jobs go on.", "Cancel Jobs");
  const chosen = new Set(jobs);
  const active = (await control.request("jobs.list", { id })).filter(
    (job) => chosen.has(job.id) && !hasEnded(job.state),
  );
  // The queued jobs go first, or they would start in the places that the running jobs leave.
  active.sort((a, b) => Number(a.state === "RUNNING") - Number(b.state === "RUNNING"));
  let cancelled = 0;
  await working(`Cancelling jobs of ${id}`, async () => {
    while (active.length > 0) {
      const requests = active.splice(0, CANCELLED_AT_ONCE).map((job) => control.request("jobs.cancel", { id: job.id }));
      cancelled += (await Promise.all(requests)).flat().filter(({ state }) => state === "CANCELLED").length;
    }
  });
  const outcome = `Cancelled ${count(cancelled, "job")} of ${id}`;
  if (cancelled === jobs.length) vscode.window.setStatusBarMessage(outcome, STATUS_MESSAGE_MS);
  else notifier.info(`${outcome}. ${count(jobs.length - cancelled, "job")} had ended already.`);
}
