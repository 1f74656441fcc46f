import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { until } from "../support/wait";
import { withWindow } from "./editor";

describe("an untrusted folder that uses Troupe", () => {
  const editor = withWindow(
    () => {
      const project = new Project({ "troupe.json": "{}", "counter.ts": COUNTER });
      project.write({
        "node.sh": `#!/bin/sh\ntouch "${project.path("node-ran")}"\nexec "${process.execPath}" "$@"\n`,
        ".vscode/settings.json": JSON.stringify({ "troupe.nodePath": project.path("node.sh") }),
      });
      chmodSync(project.path("node.sh"), 0o755);
      return project;
    },
    { askForTrust: true },
  );

  it("runs nothing, not even on command, and says why", async () => {
    const { window, project } = editor;
    await window.statusBar.click();
    await window.sidebar.getByText("waits until you trust the folder").waitFor();
    await window.command("Troupe: Start Runtime");
    await window.notification("needs you to trust the folder").waitFor();
    await window.screenshot("untrusted");
    assert.deepEqual([project.has(".troupe"), project.has("node-ran")], [false, false]);
  });

  it("starts by itself once the folder is trusted, with the folder's choice of Node", async () => {
    const { window, project } = editor;
    await window.notification("needs you to trust").getByRole("button", { name: "Manage Trust" }).click();
    await window.page
      .locator(".workspace-trust-editor")
      .getByRole("button", { name: /^Trust/ })
      .first()
      .click();
    await window.waitForStatus(/healthy/);
    await until(() => project.has("node-ran"));
  });

  it("keeps its runtime through a reload of the window", async () => {
    const { window, project } = editor;
    const { pid } = project.runtime;
    await Promise.all([window.page.waitForEvent("load"), window.command("Developer: Reload Window")]);
    await window.waitForStatus(/healthy/);
    assert.equal(project.runtime.pid, pid);
  });
});
