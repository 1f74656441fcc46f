import assert from "node:assert/strict";
import type { Status } from "../../runtime/contracts/status";
import { healthOf } from "../../runtime/views/health";
import { headlineOf } from "../../runtime/views/notes";

const CRASH = { message: "its process died. The end of its log:\nbye", summary: "its process died." };

function problemsWith(...actors: object[]) {
  const status = { applications: [], actors, batchers: [], pipelines: [], jobs: [] } as unknown as Status;
  const health = healthOf(status);
  return { kind: health.kind, problems: health.kind === "healthy" ? [] : health.problems };
}

describe("a headline", () => {
  it("leaves out the end of a log", () => {
    assert.equal(headlineOf(CRASH), "its process died.");
  });

  it("is the first line of a message that has no summary, whatever that line says", () => {
    assert.equal(headlineOf({ message: "Look. The end of its log:\nmore" }), "Look. The end of its log:");
  });
});

describe("health", () => {
  const restarting = { id: "1", name: "a", state: "RESTARTING", hasRun: true, ...CRASH };

  it("tells a problem in full, and in one line without the log", () => {
    const { kind, problems } = problemsWith(restarting);
    assert.equal(kind, "updating");
    assert.equal(problems[0]!.message, `a is RESTARTING: ${CRASH.message}`);
    assert.equal(headlineOf(problems[0]!), "a is RESTARTING: its process died.");
  });

  it("names only what has gone wrong, once anything has", () => {
    const { kind, problems } = problemsWith(restarting, { ...restarting, id: "2", state: "DEAD" });
    assert.equal(kind, "unhealthy");
    assert.deepEqual(
      problems.map(({ row }) => row),
      ["actor/2"],
    );
  });

  it("does not count an actor that never ran", () => {
    assert.equal(problemsWith({ ...restarting, state: "DEAD", hasRun: false }).kind, "healthy");
  });
});
