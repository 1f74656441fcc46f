import assert from "node:assert/strict";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY } from "../support/project";
import { chatProject } from "./chat-project";

describe("the chat example's own tests", () => {
  it("pass under Vitest, and leave the project without a runtime", async () => {
    await using project = chatProject();
    for (const part of ["package.json", "dist"]) {
      cpSync(join(REPOSITORY, part), project.path("node_modules", "troupe", part), { recursive: true });
    }
    for (const name of ["esbuild", "vitest"]) {
      symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name), "junction");
    }
    // Vitest's own limit of 5 s is too short for a machine that runs other suites too.
    const vitest = ["node_modules/vitest/vitest.mjs", "run", "--testTimeout=60000"];
    const { code, stdout, stderr } = await project.startNode(vitest).ended;
    assert.equal(code, 0, stdout + stderr);
    assert.equal(project.has(".troupe"), false);
  });
});
