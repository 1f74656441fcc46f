import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { COUNTER, GATE, service } from "../support/sources";
import { until, untilTolerant } from "../support/wait";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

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

/** Sends one request after another until it is disposed of. */
function steadyLoad(url: string) {
  let isOver = false;
  const seen = { last: "", failures: [] as string[] };
  const send = async () => {
    while (!isOver) {
      const response = await fetch(url).catch((error) => new Response(String(error), { status: 599 }));
      seen.last = await response.text();
      if (!response.ok) seen.failures.push(seen.last);
      await sleep(20);
    }
  };
  const sending = send();
  const stop = () => {
    isOver = true;
    return sending;
  };
  return { seen, [Symbol.asyncDispose]: stop };
}

function untilReplicaRows(window: EditorWindow, amount: number) {
  return untilTolerant(async () => (await window.row(/, running · pid \d+/).count()) === amount);
}

describe("a deployment in the editor", () => {
  const open = useEditor();

  it("is deployed by prompts, leads from the status bar to why an update failed, and is deleted", async () => {
    const { window, project } = await open({ "service.ts": service("v1"), "counter.ts": COUNTER });
    await window.command("Troupe: Deploy");
    await window.pick("Deploy", "Service");
    await window.answer("The application's name", "api");
    await window.type("The path to serve", "api");
    await window.type('must start with "/"', "/api");
    await window.answer("The path to serve");
    await window.answer("How many replicas", "2");
    const url = /http:\S+\/api/.exec(await window.notification("api is running at").innerText())![0];
    assert.equal((await (await fetch(`${url}/x`)).json()).version, "v1");
    await window.row(/^api, running/).waitFor();
    await untilReplicaRows(window, 2);
    await window.waitForStatus(/Troupe: healthy · 1 app$/);

    await window.command("View: Show Explorer");
    await project.error("deploy", "counter.ts:Broken", "--name", "api", "--route", "/api");
    await window.waitForStatus(/unhealthy/);
    await window.statusBar.click();
    await window.selectedRow(/, deploy failed.*no database/).waitFor();
    await window.editorWith(/no.database.*counter.ts:12/).waitFor();
    await project.json("deploy", "service.ts:Service", "--name", "api");
    await window.waitForStatus(/: healthy/);

    await window.rowMenu(/^api, running/, "Delete Application");
    await window.confirm("Delete");
    await window.row(/^api,/).waitFor({ state: "detached" });
    assert.deepEqual((await project.json("status")).applications, []);
  });

  it("fails no request while it is redeployed on a save, scaled, broken and mended", async () => {
    const { window, project } = await open({ "model.ts": model("v1"), "troupe.json": CONFIG, "load.open": "" });
    await window.command("Troupe: Deploy troupe.json");
    await window.waitForStatus(/healthy · 1 app/);
    await window.rowAction(/^api, running/, "Send Request");
    await window.answer("A method, a path", "POST / and-the-body");
    await window.editorWith("v1and-the-body").waitFor();
    const [{ url }] = (await project.json("status")).applications;
    await using load = steadyLoad(url);
    await window.row(/^Traffic, \d+ requests · p50/).waitFor();

    await window.command("Troupe: Redeploy on Save");
    await window.notification("A save now redeploys").waitFor();
    rmSync(project.path("load.open"));
    project.write({ "model.ts": model("v2") });
    await window.waitForStatus(/updating/);
    await window.row(/^api, updating · 2 serving/).waitFor();
    project.write({ "load.open": "" });
    await window.waitForStatus(/: healthy/);
    await until(() => load.seen.last === "v2");

    await untilReplicaRows(window, 2);
    const [{ pid }] = (await project.json("status")).applications[0].deployments[0].replicas;
    await window.rowAction(new RegExp(`, running · pid ${pid}$`), "Show Logs");
    await window.outputLine(new RegExp(`^served\\s${pid}$`)).waitFor();
    await window.rowMenu(/^api, running/, "Scale Deployment");
    await window.answer("How many replicas of Model", "1");
    await window.row(/^api, running.* 1 replica/).waitFor();
    await untilReplicaRows(window, 0);

    const refusal = window.page.locator(".markers-panel").getByRole("treeitem", { name: /Not deployed.*model.ts:2:/ });
    project.write({ "model.ts": model("v3", "1 +;") });
    await window.command("Problems: Focus on Problems View");
    await refusal.waitFor();
    await window.waitForStatus(/: healthy/);

    project.write({ "model.ts": model("v4", 'throw new Error("typo");') });
    await window.waitForStatus(/unhealthy/);
    await window.row(/^api, deploy failed.*typo/).waitFor();
    await refusal.waitFor({ state: "detached" });
    await window.command("Troupe: Stop Redeploying on Save");
    await window.sidebar.getByRole("button", { name: "Stop Redeploying on Save" }).waitFor({ state: "detached" });
    project.write({ "model.ts": model("v5") });
    await window.rowAction(/^api, deploy failed/, "Redeploy");
    await window.waitForStatus(/: healthy/);
    await until(() => load.seen.last === "v5");
    assert.deepEqual(load.seen.failures, []);
  });

  it("has the keys of troupe.json completed", async () => {
    const { window } = await open({ "model.ts": model("v1"), "troupe.json": CONFIG });
    const { page } = window;
    await window.openFile("troupe.json");
    await untilTolerant(async () => {
      for (const key of ["Escape", "Control+Home", "End", "Control+Space"]) await page.keyboard.press(key);
      await page.locator(".suggest-widget").getByText("batchers").first().waitFor({ timeout: 3000 });
      return true;
    });
  });
});
