import assert from "node:assert/strict";
import { Project } from "../../support/project";

describe("a line that is longer than one read", () => {
  it("is skipped whole", async () => {
    await using project = new Project({ "notes.csv": `${"note ".repeat(400_000)}\r\nsecond note\r\na,b\r\n1,2\r\n` });
    const { data } = await project.connect();
    assert.deepEqual(await data.read(project.path("notes.csv"), { skipLines: 2 }).take(5), [{ a: 1, b: 2 }]);
  });
});
