import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { JobOptions } from "troupe";
import { withCluster } from "../../clusters/scenarios";
import { failureOf } from "../../support/wait";

describe("packages of a job on a cluster", () => {
  const subject = withCluster(() => ({ type: "local", external: ["listed-by-cluster"] }));

  const packageFiles = (folder: string, name: string, text: string) => ({
    [`${folder}/node_modules/${name}/package.json`]: JSON.stringify({ name, main: "index.js" }),
    [`${folder}/node_modules/${name}/index.js`]: `exports.origin = ${JSON.stringify(text)};`,
  });

  /**
   * Submits a job that says which copy of a package it has loaded. A rehearsal's node shares this machine's disk, so the
   * job's `setup` makes the node differ: it removes the project's copy, and moves to a folder that may have its own.
   */
  async function submitUsing(name: string, { isOnNode, ...options }: JobOptions & { isOnNode: boolean }) {
    const { project, troupe } = subject;
    project.write({
      [`${name}.ts`]: `import { origin } from "${name}";\nexport default () => origin;`,
      "node/.keep": "",
      ...packageFiles(".", name, "the project's copy"),
      ...(isOnNode ? packageFiles("node", name, "the node's copy") : {}),
    });
    const setup = [`rm -r '${project.path("node_modules", name)}'`, `cd '${project.path("node")}'`];
    const job = await troupe.executor("lab", { ...options, setup }).submit(`${name}.ts`);
    const sentCode = readFileSync(join(job.paths.folder, "portable.mjs"), "utf8");
    return { job, hasTravelled: sentCode.includes("the project's copy") };
  }

  it("travel with the code, whatever the node has installed", async () => {
    const { job, hasTravelled } = await submitUsing("unlisted", { isOnNode: true, external: ["another"] });
    assert.deepEqual([hasTravelled, await job.result()], [true, "the project's copy"]);
  });

  it("stay behind and are loaded from the node if the executor lists them as external", async () => {
    const { job, hasTravelled } = await submitUsing("listed", { isOnNode: true, external: ["listed"] });
    assert.deepEqual([hasTravelled, await job.result()], [false, "the node's copy"]);
  });

  it("do the same if the cluster lists them, since an executor only adds to that list", async () => {
    const { job, hasTravelled } = await submitUsing("listed-by-cluster", { isOnNode: true, external: ["another"] });
    assert.deepEqual([hasTravelled, await job.result()], [false, "the node's copy"]);
  });

  it("fail the job with advice if they are external and the node lacks them", async () => {
    const { job } = await submitUsing("missing", { isOnNode: false, external: ["missing"] });
    const { message } = await failureOf(job.result());
    assert.match(message, /missing is native or external, so it does not travel, and this node lacks it\./);
    assert.match(message, /Install it there with "setup", as in "npm install missing"\./);
  });
});
