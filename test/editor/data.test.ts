import assert from "node:assert/strict";
import { jsonLines, range } from "../support/rows";
import { GATE } from "../support/sources";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

const SCORE = `export async function score(rows: { id: number; text: string }[]) {
  if (rows.some(({ id }) => id === 9000)) await gate("row");
  return rows.map(({ id, text }) => {
    const length = text.length;
    return { id, length };
  });
}
${GATE}`;

async function runPipeline(window: EditorWindow) {
  await window.command("Troupe: Run Pipeline");
  await window.pick("Run Pipeline", "reviews.csv");
  await window.pick("Run Pipeline", "Pass them through a function or class");
  await window.pick("Run Pipeline", "score");
  await window.answer("The most rows");
  await window.answer("The file to write");
}

describe("a pipeline's rows in the tree", () => {
  const open = useEditor();

  it("show its progress, cancel it, list the row at which it stops, and lead to the rows that it skipped", async () => {
    const reviews = range(0, 20_000).map((id) => `${id},${id === 15_000 ? "" : "fine"}\n`);
    const { window, project } = await open({ "score.ts": SCORE, "reviews.csv": `id,text\n${reviews.join("")}` });
    await runPipeline(window);
    await window.row(/^[1-4]\d%, [\d,]+ rows · [\d,.]+ rows\/s · .* left/).waitFor();
    await window.waitForStatus(/healthy · 1 pipeline/);
    await window.rowAction(/^reviews\.csv → reviews\.out\.jsonl, running/, "Cancel Pipeline");
    await window.row(/reviews\.out\.jsonl, cancelled/).waitFor();

    project.write({ "row.open": "" });
    await runPipeline(window);
    await window.rowAction(/^reviews\.csv:15002, TypeError/, "Go to Source");
    await window.cursorAt("score.ts", 4);
    await window.notification("score threw TypeError").getByRole("button", { name: "Skip Bad Rows" }).click();
    await window.notification(/Wrote 19,999 rows.*Resuming after/).waitFor();
    assert.equal(jsonLines(project.read("reviews.out.jsonl")).length, 19_999);
    await window.rowAction(/done · 19,999 rows/, "Open Failed Rows");
    await window.page.locator(".tab.active", { hasText: "reviews.out.jsonl.errors.jsonl" }).waitFor();

    await window.rowAction(/done · 19,999 rows/, "Remove from List");
    await window.row(/^Pipelines/).waitFor({ state: "detached" });
  });
});
