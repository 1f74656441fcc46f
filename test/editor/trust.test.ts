import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { until } from "../support/wait";
import { useEditor } from "./editor";
import { configure } from "./window";

describe("an untrusted folder that uses Troupe", () => {
  const open = useEditor({ askForTrust: true });

  it("runs nothing until it is trusted, and then starts, on its own Node, a runtime that outlasts a reload", async () => {
    const project = new Project({ "troupe.json": "{}", "counter.ts": COUNTER });
    project.write({ "node.sh": `#!/bin/sh\ntouch "${project.path("node-ran")}"\nexec "${process.execPath}" "$@"\n` });
    chmodSync(project.path("node.sh"), 0o755);
    configure(project, { "troupe.nodePath": project.path("node.sh") });
    const { window } = await open(project);
    await window.statusBar.click();
    await window.sidebar.getByText("waits until you trust the folder").waitFor();
    await window.command("Troupe: Start Runtime");
    const refusal = window.notification("needs you to trust the folder");
    await refusal.waitFor();
    assert.deepEqual([project.has(".troupe"), project.has("node-ran")], [false, false]);

    await refusal.getByRole("button", { name: "Manage Trust" }).click();
    await window.page
      .locator(".workspace-trust-editor")
      .getByRole("button", { name: /^Trust/ })
      .first()
      .click();
    await window.waitForStatus(/healthy/);
    await until(() => project.has("node-ran"));

    const { pid } = project.runtime;
    await window.reload();
    await window.waitForStatus(/healthy/);
    assert.equal(project.runtime.pid, pid);
  });
});
