import assert from "node:assert/strict";
import { Project } from "../support/project";
import { jsonLines, range } from "../support/rows";
import { GATE } from "../support/sources";
import { withWindow } from "./editor";

const SCORE = `export async function score(rows: { id: number; text: string }[]) {
  if (rows.some(({ id }) => id === 9000)) await gate("row");
  return rows.map(({ id, text }) => {
    const length = text.length;
    return { id, length };
  });
}
${GATE}`;

describe("data in the editor", () => {
  const reviews = `id,text\n${range(0, 20_000)
    .map((id) => `${id},${id === 15_000 ? "" : "fine"}\n`)
    .join("")}`;
  const editor = withWindow(() => new Project({ "score.ts": SCORE, "reviews.csv": reviews }));

  async function runPipeline() {
    const { window } = editor;
    await window.command("Troupe: Run Pipeline");
    await window.pick("Run Pipeline", "reviews.csv");
    await window.pick("Run Pipeline", "Pass them through a function or class");
    await window.pick("Run Pipeline", "score");
    await window.answer("The most rows");
    await window.answer("The file to write");
  }

  it("runs a pipeline with no program, shows its progress, and cancels it", async () => {
    const { window } = editor;
    await runPipeline();
    await window.row(/^[1-4]\d%, [\d,]+ rows · [\d,.]+ rows\/s · .* left/).waitFor();
    await window.waitForStatus(/healthy · 1 pipeline/);
    await window.screenshot("pipeline-running");
    await window.rowAction(/^reviews\.csv → reviews\.out\.jsonl, running/, "Cancel Pipeline");
    await window.row(/reviews\.out\.jsonl, cancelled/).waitFor();
  });

  it("lists the row at which it stops, and goes on without it", async () => {
    const { window, project } = editor;
    project.write({ "row.open": "" });
    await runPipeline();
    await window.rowAction(/^reviews\.csv:15002, TypeError/, "Go to Source");
    await window.page.locator(".statusbar-item", { hasText: "Ln 4," }).waitFor();
    await window.screenshot("pipeline-failed");
    await window.notification("score threw TypeError").getByRole("button", { name: "Skip Bad Rows" }).click();
    await window.notification(/Wrote 19,999 rows.*Resuming after/).waitFor();
    assert.equal(jsonLines(project.read("reviews.out.jsonl")).length, 19_999);
    await window.rowAction(/done · 19,999 rows/, "Open Failed Rows");
    await window.page.locator(".tab.active", { hasText: "reviews.out.jsonl.errors.jsonl" }).waitFor();
  });

  it("shows how full a batcher is, and how fast its rows move", async () => {
    const { window, project } = editor;
    const batcher = await (
      await project.connect()
    ).batchers.create("clicks", { batchSize: 10, maxRows: 1000, shuffleBufferMinSize: 50 });
    await batcher.add(range(0, 260));
    await batcher.next();
    await window.row(/^250 rows, 25% full · [\d.]+ in, [\d.]+ out\/s/).waitFor();
    await window.screenshot("batcher");
    await window.rowAction(/done · 19,999 rows/, "Remove from List");
    await window.row(/^Pipelines/).waitFor({ state: "detached" });
  });
});
