import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";
import { COUNTER } from "../support/sources";
import { untilTolerant } from "../support/wait";
import { withWindow } from "./editor";
import { EditorWindow } from "./window";

describe("a workspace of two folders", () => {
  const editor = withWindow(
    () => {
      const project = new Project({
        "troupe.json": "{}",
        "counter.ts": COUNTER,
        "../other/troupe.json": "{}",
        "../other/tally.ts": COUNTER,
      });
      project.write({
        "../both.code-workspace": JSON.stringify({ folders: [{ path: "project" }, { path: "other" }] }),
      });
      return project;
    },
    { open: (project) => project.path("..", "both.code-workspace") },
  );
  const other = (...args: string[]) => editor.project.json("--workspace", editor.project.path("..", "other"), ...args);

  it("shows the runtime of the file that is being edited", async () => {
    const { window, project } = editor;
    await project.json("actor", "register", "counter.ts:Counter", "--name", "first");
    await other("actor", "register", "tally.ts:Counter", "--name", "second");
    await window.statusBar.click();
    await window.row(/^first, alive/).waitFor();
    await window.openFile("tally.ts");
    await window.row(/^second, alive/).waitFor();
    await window.lens("second alive").waitFor();
    await window.command("Troupe: Select Folder");
    await window.pick("Select Folder", "project");
    await window.row(/^first, alive/).waitFor();
    await other("stop");
  });

  it("shares a runtime with a second window", async () => {
    const { window, project } = editor;
    const { pid } = project.runtime;
    const second = new EditorWindow(await window.page.context().newPage(), "", () => Promise.resolve());
    await second.page.goto(window.page.url().replace(/\?.*/, `?folder=${encodeURIComponent(project.root)}`));
    await second.waitForStatus(/healthy · 1 actor/);
    await second.page.close();
    assert.equal(project.runtime.pid, pid);
  });

  it("offers to restart a runtime of another version", async () => {
    const { window, project } = editor;
    const older = project.path("..", "older");
    cpSync(join(REPOSITORY, "dist"), older, { recursive: true });
    const { version } = project.runtime;
    writeFileSync(
      join(older, "server.js"),
      readFileSync(join(older, "server.js"), "utf8").replaceAll(`"${version}"`, '"0.0.1"'),
    );
    await project.json("stop");
    await project.startNode([join(older, "cli.js"), "start"]).ended;
    const { stdout, stderr } = await project.cli("--json", "actor", "list");
    assert.deepEqual([JSON.parse(stdout).length, /the running runtime is 0\.0\.1/.test(stderr)], [1, true]);
    await window.notification("the running runtime is 0.0.1").getByRole("button", { name: "Restart Runtime" }).click();
    await untilTolerant(() => project.runtime.version === version);
  });
});
