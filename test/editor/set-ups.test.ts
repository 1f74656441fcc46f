import assert from "node:assert/strict";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { useEditor } from "./editor";

describe("a workspace of two folders", () => {
  const open = useEditor();

  it("shows the runtime of the file that is being edited, and shares it with a second window", async () => {
    const project = new Project({
      "counter.ts": COUNTER,
      "../other/tally.ts": COUNTER,
      "../both.code-workspace": JSON.stringify({ folders: [{ path: "project" }, { path: "other" }] }),
    });
    const other = project.path("..", "other");
    await project.json("actor", "register", "counter.ts:Counter", "--name", "first");
    await project.json("--workspace", other, "actor", "register", `${other}/tally.ts:Counter`, "--name", "second");
    const { pid } = project.runtime;
    const { window } = await open(project, () => project.path("..", "both.code-workspace"));
    await window.openSidebar();
    await window.row(/^first, alive/).waitFor();
    await window.openFile("tally.ts");
    await window.row(/^second, alive/).waitFor();
    await window.lens("second alive").waitFor();
    await window.command("Troupe: Select Folder");
    await window.pick("Select Folder", "project");
    await window.row(/^first, alive/).waitFor();

    const second = await open(project);
    await second.window.waitForStatus(/healthy · 1 actor/);
    await second.window.close();
    assert.equal(project.runtime.pid, pid);
  });
});
