import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { COUNTER } from "../support/sources";
import { untilTolerant } from "../support/wait";
import { useEditor } from "./editor";

const TRAIN = `export function train() {
  const loss = 700;
  throw new RangeError("the loss is " + loss);
}`;

/** Only the token's way from the editor is under test here. The cluster suite has the real Ray. */
async function fakeRay(token: string) {
  const node = {
    node_id: "1",
    node_name: "gpu-box",
    is_head_node: false,
    state: "ALIVE",
    resources_total: { CPU: 16, GPU: 2 },
  };
  const server = createServer(({ headers }, response) =>
    response
      .writeHead(headers.authorization === `Bearer ${token}` ? 200 : 401)
      .end(JSON.stringify({ data: { result: { result: [node] } } })),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { address: `http://127.0.0.1:${(server.address() as any).port}`, [Symbol.dispose]: () => void server.close() };
}

describe("clusters in the editor", () => {
  const open = useEditor();

  it("adds a cluster, debugs here a job that failed there, and shows why its autoscaler acted", async () => {
    const { window, project } = await open({ "train.ts": TRAIN, "counter.ts": COUNTER });
    await window.command("Troupe: Add Cluster");
    await window.pick("Add Cluster", "Rehearsal");
    await window.waitForStatus(/healthy/);
    await window.openSidebar();
    await window.row(/^rehearsal, on this machine/).waitFor();
    await window.command("Troupe: Run Job");
    await window.pick("Run Job", "train");
    await window.pick("Run Job", "rehearsal");
    await window.clickRow(/^job-1 train, failed/);
    await window.page.locator(".view-line", { hasText: /loss\s=\s700$/ }).waitFor();
    await window.tidy();
    await window.lens("Debug This Failure").click();
    await window.variable(/^loss.* 700$/).waitFor();
    await window.stopDebugging();

    await window.command("Troupe: Focus on Clusters View");
    await project.json("actor", "register", "counter.ts:Counter", "--name", "far", "--cluster", "rehearsal");
    await window.row(/^Autoscaler, Asked for 1 allocation of 1 CPU, since actor "far" had no place/).waitFor();
    await window.row(/1 worker · 1 of 1 CPU/).waitFor();
  });

  it("keeps a token in secret storage, and gives it to each runtime", async () => {
    using ray = await fakeRay("sesame");
    const config = { clusters: { lab: { type: "ray", address: ray.address } } };
    const { window, project } = await open({ "troupe.json": JSON.stringify(config), "counter.ts": COUNTER });
    // The actor makes the runtime write state.json, in which the token must not turn up.
    await project.json("actor", "register", "counter.ts:Counter", "--name", "near");
    await window.command("Troupe: Focus on Clusters View");
    await window.row(/^Problem, Cluster "lab" needs a token/).waitFor();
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
