import assert from "node:assert/strict";
import { join } from "node:path";
import { usersLocationOf } from "../../extension/users-location";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { Project } from "../support/project";

describe("the place that a notification offers to open", () => {
  it("is in the user's own code, or nowhere", async () => {
    const foreign = ["editor/out/host.js", "old/node-agent.js", "node_modules/a/a.js", ".troupe/bundles/1/a.js"];
    const files = [...foreign, "old/pipeline-engine.js", "own.ts"];
    await using project = new Project(Object.fromEntries(files.map((file) => [file, ""])));
    const placeOf = (error: unknown) => usersLocationOf(error, join(project.root, "editor"))?.file;
    const thrownAt = (...places: string[]) => {
      const frames = places.map((place) => `    at f (${join(project.root, place)}:1:1)`);
      return Object.assign(new Error(), {
        stack: ["Error", "    at g (node:internal/timers:1:1)", ...frames].join("\n"),
      });
    };

    assert.equal(placeOf(thrownAt(...foreign, "deleted.ts")), undefined);
    assert.equal(placeOf(thrownAt(...foreign, "own.ts")), join(project.root, "own.ts"));
    const location = { file: join(project.root, "node_modules/a/a.js"), line: 1, column: 1 };
    assert.equal(placeOf(Object.assign(troupeError("COMPILE_FAILED", "", { location }), { stack: "" })), undefined);
  });
});
