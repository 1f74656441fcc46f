import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { Project } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { until, untilTolerant } from "../support/wait";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

/** Waits until the panel has exactly one entry for each pattern. An entry reads `<message> … at line 3 and character 5`. */
async function untilProblems(window: EditorWindow, ...expected: RegExp[]) {
  const rows = window.page.locator(".markers-panel .monaco-list-row[aria-level='2']");
  await untilTolerant(async () => {
    const labels = await rows.evaluateAll((all) => all.map((row) => row.getAttribute("aria-label") ?? ""));
    const isMatch = expected.every((pattern) => labels.some((label) => pattern.test(label)));
    assert.ok(isMatch && labels.length === expected.length, `The panel has ${JSON.stringify(labels)}`);
    return true;
  }, 45_000);
}

const showPanel = (window: EditorWindow) => window.command("Problems: Focus on Problems View");

/** The runtime names real paths, while the editor knows the files of such a folder by the link's path. */
function throughLink({ root }: Project) {
  symlinkSync(root, `${root}-link`, "junction");
  return `${root}-link`;
}

describe("the Problems panel in the editor", () => {
  const open = useEditor();

  it("has what cannot start at its line, whoever deployed it, until it is deleted or runs", async () => {
    const { window, project } = await open({
      "counter.ts": COUNTER,
      "exits.ts": "\nexport class Exits { constructor() { process.exit(3); } }",
      "troupe.json": '{\n  "actors": {\n    "quitter": { "target": "exits.ts:Exits" }\n  }\n}',
    });
    await showPanel(window);
    await project.error("deploy", "counter.ts:Broken", "--name", "shop");
    await project.error("deploy");
    const quitter = /"quitter" could not start.* at line 3 /s;
    await untilProblems(window, /"shop".*no database.* at line 12 /s, quitter);
    await window.screenshot("start-up errors");
    await project.json("undeploy", "shop");
    await untilProblems(window, quitter);

    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits");
    project.write({ "counter.ts": COUNTER.replace("this.state.total = start;", 'throw new Error("typo");') });
    await project.error("actor", "reload", "hits");
    await untilProblems(window, /"hits" goes on with its old code.*typo.* at line 3 /s, quitter);
    await project.json("stop");
    await untilProblems(window);
  });

  it("marks a wrong target as it is typed, completes it, and leads to its export", async () => {
    const config = (target: string) => `{ "actors": { "hits": {\n\n"target": "${target}"\n} } }`;
    const files = {
      "troupe.json": config("counter.ts:Countr"),
      "counter.ts": COUNTER,
      "other/troupe.json": config(""),
      "other/src/tally.ts": "export function run() {}\nexport class Tally { add() {} }",
    };
    const { window, project } = await open(files, throughLink);
    const { page } = window;
    await showPanel(window);
    await window.command("Troupe: Deploy troupe.json");
    await window.notification("troupe.json:3:11").getByRole("button", { name: "Open troupe.json:3" }).click();
    await page.locator(".squiggly-error").first().waitFor();
    await untilProblems(window, /no export "Countr".*Did you mean "Counter"\?.* at line 3 and character 11/s);
    project.write({ "counter.ts": `${COUNTER}export { Counter as Countr };` });
    await untilProblems(window);

    await page.keyboard.press("Control+P");
    await window.quickInput.locator("input[type=text]").fill("other/troupe.json:3:12");
    await window.quickInput.locator(".quick-input-list-entry", { hasText: "other" }).click();
    await page.locator(".statusbar-item", { hasText: "Ln 3, Col 12" }).waitFor();
    await page.keyboard.type("src/ta");
    await untilProblems(window, /no file src\/ta\b/);
    const suggestions = page.locator(".suggest-widget .monaco-list-row");
    await untilTolerant(async () => {
      await page.keyboard.press("Escape");
      await page.keyboard.press("Control+Space");
      await suggestions.getByText("src/tally.ts:Tally").waitFor({ timeout: 3000 });
      return true;
    });
    assert.equal(await suggestions.filter({ hasText: ":run" }).count(), 0);
    await window.screenshot("target completion");
    await suggestions.getByText("src/tally.ts:Tally").click();
    await page.locator(".view-line", { hasText: /^"target":\s"src\/tally\.ts:Tally"$/ }).waitFor();
    await untilProblems(window);
    await page.keyboard.press("F12");
    await page.locator(".tab.active", { hasText: "tally.ts" }).waitFor();
    await page.locator(".statusbar-item", { hasText: "Ln 2," }).waitFor();
  });

  it("redeploys on a save after a reload of the window and a restart of the runtime, and has what a save breaks", async () => {
    const project = new Project({ "a.ts": service("1"), "troupe.json": "{}" });
    const { window } = await open(project);
    await window.command("Troupe: Redeploy on Save");
    await window.notification("A save now redeploys").waitFor();
    await project.json("deploy", "a.ts:Service", "--name", "shop");
    const shop = async () => (await project.json("status")).applications[0];
    const untilServes = async (version: string) => {
      const { url } = await shop();
      await untilTolerant(async () => ((await (await fetch(url)).json()) as any).version === version);
    };
    await window.reload();
    project.write({ "a.ts": service("2") });
    await untilServes("2");

    await project.json("stop");
    await window.waitForStatus(/stopped/);
    project.write({ "a.ts": service("3") });
    await project.json("start");
    await untilServes("3");

    await showPanel(window);
    project.write({ "a.ts": `${service("4")}1 +;` });
    await untilProblems(window, /Not deployed; the previous version goes on serving.* at line 5 /s);
    await until(async () => (await shop()).deployments[0].isOutdated);
    project.write({ "a.ts": service("5").replace("\n", '\nconstructor() { throw new Error("typo"); }\n') });
    await untilProblems(window, /could not start.*typo.* at line 2 /s);
    project.write({ "a.ts": `import "no-such-package";\n${service("6")}` });
    await untilProblems(window, /no-such-package.* at line 1 /s, /typo/);
    await project.json("undeploy", "shop");
    await untilProblems(window);
  });
});
