import assert from "node:assert/strict";
import type { Project } from "../support/project";
import { jsonLines, range } from "../support/rows";
import { GATE } from "../support/sources";
import { until } from "../support/wait";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

const version = (name: string) => `export const VERSION = "${name}";`;

/** The old version throws at row 800. Any waits at row 700 if there is a file "wait". */
const FILES = {
  "in.csv": `id\n${range(0, 1000).join("\n")}\n`,
  "version.ts": version("old"),
  "tag.ts": `import { VERSION } from "./version";
export async function tag(rows: { id: number }[]) {
  if (existsSync("wait") && rows.some(({ id }) => id === 700)) await gate("row");
  if (VERSION === "old" && rows.some(({ id }) => id === 800)) throw new Error("bad row");
  console.log("tagged up to", rows.at(-1)?.id);
  return rows.map(({ id }) => ({ id, version: VERSION }));
}
${GATE}`,
};

async function runPipeline(window: EditorWindow, beforeLastAnswer = async () => {}) {
  await window.command("Troupe: Run Pipeline");
  await window.pick("Run Pipeline", "in.csv");
  await window.pick("Run Pipeline", "Pass them through a function or class");
  await window.pick("Run Pipeline", "tag");
  await window.answer("The most rows", " 10 ");
  await beforeLastAnswer();
  await window.answer("The file to write");
}

function versionsIn(project: Project, file: string) {
  return [...new Set(jsonLines(project.read(file)).map((row) => row.version))];
}

describe("pipelines in the editor", () => {
  const open = useEditor();

  it("asks before it mixes old and new code or discards rows, on each way to run a pipeline again", async () => {
    const { window, project } = await open(FILES);
    await runPipeline(window);
    const failure = window.notification("tag threw Error: bad row").filter({ hasText: "Skip Bad Rows" });
    await failure.waitFor();
    project.write({ "version.ts": version("new") });
    await failure.getByRole("button", { name: "Skip Bad Rows" }).click();
    assert.deepEqual(await window.choices("Resume Pipeline"), ["Resume", "Start over"]);
    await window.quickInput.getByText(/keep \d+ rows as the earlier code made them/).waitFor();
    await window.screenshot("pipeline-code-changed");
    await window.page.keyboard.press("Escape");

    await window.command("Troupe: Run Pipeline");
    await window.pick("Run Pipeline", "in.csv");
    await window.pick("Run Pipeline", "Only convert them");
    await window.answer("The file to write");
    await window.page.locator(".monaco-dialog-box", { hasText: /Discard the work on \d+ rows/ }).waitFor();
    await window.confirm("Cancel");

    await runPipeline(window);
    await window.pick("Run Pipeline", "Start over");
    await window.notification("Wrote 1,000 rows").waitFor();
    assert.deepEqual(versionsIn(project, "in.out.jsonl"), ["new"]);
  });

  it("resumes and starts over what a terminal began, from the palette", async () => {
    const { window, project } = await open({ ...FILES, "troupe.json": "{}", "sub/.keep": "" });
    const command = ["data", "../in.csv", "--map=../tag.ts:tag", "--batch-size=10", "--out=out.jsonl"];
    await project.startCli(command, { cwd: project.path("sub") }).ended;
    project.write({ "version.ts": version("new") });
    await window.command("Troupe: Resume Pipeline");
    await window.quickInput.getByText(/in\.csv → out\.jsonl/).click();
    await window.pick("Resume Pipeline", "Resume");
    await window.notification(/Wrote 1,000 rows.*Resuming after \d+ rows, which an earlier version/).waitFor();
    assert.deepEqual(versionsIn(project, "sub/out.jsonl"), ["old", "new"]);
    await window.screenshot("pipeline-resumed");

    await window.command("Troupe: Start Pipeline Over");
    await window.quickInput.getByText(/done · 1,000 rows · resumed after/).click();
    await window.confirm("Start Over");
    await until(() => versionsIn(project, "sub/out.jsonl").join() === "new");
    await window.command("Troupe: Open Output of Pipeline");
    await window.quickInput.getByText(/in\.csv → out\.jsonl/).click();
    await window.page.locator(".tab.active", { hasText: "out.jsonl" }).waitFor();
  });

  it("takes the command line's options, and goes on through a reload of the window", async () => {
    const { window, project } = await open({ ...FILES, wait: "" });
    await runPipeline(window, async () => {
      await window.quickInput.locator(".quick-input-message", { hasText: "The file to write" }).waitFor();
      await window.quickInput.getByRole("button", { name: "More Options" }).click();
      await window.pick("More Options", "limit");
      await window.answer("Reads only", "750");
      await window.pick("More Options", "Done");
    });
    await project.untilWritten("row.reached");
    const pipeline = async () => (await project.json("status")).pipelines[0];
    await until(async () => {
      const { rowsIn, fraction } = await pipeline();
      return rowsIn > 0 && fraction === rowsIn / 750;
    });
    await window.screenshot("pipeline-running");
    await window.reload();
    project.write({ "row.open": "" });
    await until(async () => (await pipeline()).state === "DONE");
    assert.equal(jsonLines(project.read("in.out.jsonl")).length, 750);
  });
});
