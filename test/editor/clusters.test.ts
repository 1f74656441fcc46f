import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { untilTolerant } from "../support/wait";
import { withWindow } from "./editor";

const TRAIN = `export function train() {
  const loss = 700;
  throw new RangeError("the loss is " + loss);
}`;

describe("clusters in the editor", () => {
  const editor = withWindow(() => new Project({ "train.ts": TRAIN, "counter.ts": COUNTER }));
  // Only the token's way from the editor is under test here. The cluster suite has the real Ray.
  const node = {
    node_id: "1",
    node_name: "gpu-box",
    is_head_node: false,
    state: "ALIVE",
    resources_total: { CPU: 16, GPU: 2 },
  };
  const ray = createServer(({ headers }, response) =>
    response
      .writeHead(headers.authorization === "Bearer sesame" ? 200 : 401)
      .end(JSON.stringify({ data: { result: { result: [node] } } })),
  );
  before(() => once(ray.listen(0, "127.0.0.1"), "listening"));
  after(() => ray.close());

  it("adds a cluster, runs a job there, and debugs its failure here", async () => {
    const { window } = editor;
    await window.command("Troupe: Add Cluster");
    await window.pick("Add Cluster", "Rehearsal");
    await window.waitForStatus(/healthy|idle|ready/);
    await window.statusBar.click();
    await window.row(/^rehearsal, on this machine/).waitFor();
    await window.command("Troupe: Run Job");
    await window.pick("Run Job", "train");
    await window.pick("Run Job", "rehearsal");
    await window.row(/^job-1 train, failed/).click();
    await window.page.locator(".view-line", { hasText: /loss\s=\s700$/ }).waitFor();
    await window.tidy();
    await window.page.locator(".codelens-decoration").getByText("Debug This Failure").click();
    await window.page
      .locator(".debug-variables")
      .getByRole("treeitem", { name: /^loss.* 700$/ })
      .waitFor();
    await window.page.keyboard.press("Shift+F5");
    await window.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  });

  it("shows allocations, requests and why the autoscaler acted", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Focus on Clusters View");
    await project.json("actor", "register", "counter.ts:Counter", "--name", "far", "--cluster", "rehearsal");
    await window.row(/^Autoscaler, Asked for 1 allocation of 1 CPU, since actor "far" had no place/).waitFor();
    await window.row(/1 worker · 1 of 1 CPU/).waitFor();
    await window.tidy();
    await window.screenshot("clusters");
  });

  it("keeps a token in secret storage, and gives it to each runtime", async () => {
    const { window, project } = editor;
    const address = `http://127.0.0.1:${(ray.address() as any).port}`;
    project.write({ "troupe.json": JSON.stringify({ clusters: { lab: { type: "ray", address } } }) });
    await window.row(/^Problem, Cluster "lab" needs a token/).waitFor();
    await window.screenshot("clusters-failing");
    // Rows below the edge of the view are not drawn.
    await window.row(/^rehearsal/).click();
    await window.rowAction(/^lab, Ray/, "Set Cluster Token");
    await window.answer(/secret storage/, "sesame");
    await window.row(/^gpu-box, 0 of 16 CPUs · 0 of 2 GPUs/).waitFor();
    const { pid } = project.runtime;
    await window.command("Troupe: Restart Runtime");
    await untilTolerant(
      async () => project.runtime.pid !== pid && (await project.json("clusters"))[1].state === "REACHABLE",
    );
    assert.doesNotMatch(project.read("troupe.json") + project.read(".troupe/state.json"), /sesame/);
  });
});
