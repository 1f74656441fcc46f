import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { Project } from "../support/project";
import { GATE } from "../support/sources";
import { until, untilTolerant } from "../support/wait";
import { withWindow } from "./editor";

const model = (version: string, start = "") => `export class Model {
  constructor() { ${start} }
  onStart() { return gate("load"); }
  async fetch(request: Request) { console.log("served " + process.pid); return "${version}" + (await request.text()); }
}
${GATE}`;

const CONFIG = JSON.stringify(
  { applications: { api: { deployments: { Model: { target: "model.ts:Model", numReplicas: 2 } } } } },
  undefined,
  2,
);

describe("a deployment in the editor, under steady load", () => {
  const editor = withWindow(() => new Project({ "model.ts": model("v1"), "troupe.json": CONFIG, "load.open": "" }));
  const seen = { last: "", failures: [] as string[], isOver: false };
  let load: Promise<void> | undefined;
  const replicas = (count: number) =>
    untilTolerant(async () => (await editor.window.row(/ · pid \d+/).count()) === count);
  afterEach(function () {
    if (this.currentTest?.state === "failed") seen.isOver = true;
  });

  it("deploys troupe.json, and sends a request from the tree", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Deploy troupe.json");
    await window.waitForStatus(/healthy · 1 app/);
    await window.rowAction(/^api, running/, "Send Request");
    await window.answer("A method, a path", "POST / and-the-body");
    await window.page.locator(".editor-instance .view-line", { hasText: "v1and-the-body" }).waitFor();

    const [{ url }] = (await project.json("status")).applications;
    load = (async () => {
      for (let sent = 0; !seen.isOver && sent < 20_000; sent++) {
        const response = await fetch(url).catch((error) => new Response(String(error), { status: 599 }));
        seen.last = await response.text();
        if (!response.ok) seen.failures.push(seen.last);
        await new Promise((resolve) => setTimeout(resolve, 10));
      }
    })();
    await window.row(/^Traffic, \d+ requests · p50/).waitFor();
    await window.screenshot("request");
  });

  it("redeploys on a save, and says that it is updating until the new version runs", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Redeploy on Save");
    await window.notification("A save now redeploys").waitFor();
    rmSync(project.path("load.open"));
    project.write({ "model.ts": model("v2") });
    await window.waitForStatus(/updating/);
    await window.row(/^Model, updating · 0 of 2 replicas running/).waitFor();
    project.write({ "load.open": "" });
    await window.waitForStatus(/: healthy/);
    await until(() => seen.last === "v2");
  });

  it("scales down from the tree, and opens a replica's log", async () => {
    const { window } = editor;
    await window.rowAction(/^Model, healthy/, "Scale Deployment");
    await window.answer("How many replicas of Model", "1");
    await replicas(1);
    await window.rowAction(/, running · pid/, "Show Logs");
    await window.page
      .locator(".part.panel .view-line", { hasText: /^served\s\d+$/ })
      .first()
      .waitFor();
  });

  it("shows a save that does not compile in the Problems panel, and stays healthy", async () => {
    const { window, project } = editor;
    project.write({ "model.ts": model("v3", "1 +;") });
    await window.command("Problems: Focus on Problems View");
    await window.page
      .locator(".markers-panel")
      .getByRole("treeitem", { name: /Not deployed.*model.ts:2:/ })
      .waitFor();
    await window.waitForStatus(/: healthy/);
    await window.screenshot("problems");
  });

  it("turns unhealthy for a constructor that throws, and recovers on Redeploy", async () => {
    const { window, project } = editor;
    project.write({ "model.ts": model("v4", 'throw new Error("typo");') });
    await window.waitForStatus(/unhealthy/);
    await window.row(/^Model, deploy failed.*typo/).waitFor();
    await window.page
      .locator(".markers-panel")
      .getByRole("treeitem", { name: /Not deployed/ })
      .waitFor({ state: "detached" });
    await window.command("Troupe: Stop Redeploying on Save");
    project.write({ "model.ts": model("v5") });
    await window.rowAction(/^Model, deploy failed/, "Redeploy");
    await window.waitForStatus(/: healthy/);
    await until(() => seen.last === "v5");
  });

  it("has failed no request", async () => {
    seen.isOver = true;
    await load;
    assert.deepEqual(seen.failures, []);
  });

  it("completes the keys of troupe.json", async () => {
    const { window } = editor;
    const { page } = window;
    await window.openFile("troupe.json");
    await page.keyboard.press("Control+Home");
    await page.keyboard.press("End");
    await untilTolerant(async () => {
      await page.keyboard.press("Escape");
      await page.keyboard.press("Control+Space");
      await page.locator(".suggest-widget").getByText("batchers").first().waitFor({ timeout: 3000 });
      return true;
    });
  });
});
