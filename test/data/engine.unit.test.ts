import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isSkippable } from "../../runtime/contracts/data/skippable";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import { troupeError } from "../../runtime/contracts/errors/errors";
import type { Driver } from "../../runtime/data/driver";
import { Scheduler } from "../../runtime/data/execute/scheduler";
import { Stage } from "../../runtime/data/execute/stage";
import { loadEngine } from "../../runtime/data/load-engine";

describe("the pipeline engine, without a runtime", () => {
  let folder: string;
  beforeEach(() => {
    folder = mkdtempSync(join(tmpdir(), "troupe-engine-"));
  });
  afterEach(() => rmSync(folder, { recursive: true }));

  /** Passes JSON Lines through a closure into a file. Gives the error that this must end in, and the last report. */
  async function failingWrite(text: string, work: (row: any) => unknown) {
    const reports: PipelineInfo[] = [];
    const report = async (info: PipelineInfo) => {
      reports.push(info);
      return { isCancelled: false };
    };
    const driver = {
      tasksOf: () => ({ freeze: async () => undefined }),
      programFiles: () => [],
      reporter: { begin: report, update: report, end: report },
      root: folder,
      folderOf: (id: string) => join(folder, id),
      assertMayRun() {},
    } as unknown as Driver;
    writeFileSync(join(folder, "in.jsonl"), text);
    const source = { patterns: ["in.jsonl"], cwd: folder, options: {} };
    const plan = { source, operations: [{ kind: "map", work, options: {} }] } as const;
    const error: any = await loadEngine()
      .writePlan(driver, plan, join(folder, "out.jsonl"), { showProgress: false, resume: false })
      .then(() => assert.fail("The write succeeded."))
      .catch((thrown) => thrown);
    return { error, report: reports.at(-1)! };
  }

  it("marks an error as skippable only if skipping rows would get past it", async () => {
    const errors = [
      (await failingWrite("{}\n{oops\n", (row) => row)).error,
      (await failingWrite("{}\n", (row) => row.missing.field)).error,
      (await failingWrite("{}\n", () => undefined)).error,
    ];
    assert.deepEqual(
      errors.map((error) => [error.code, isSkippable(error)]),
      [
        ["BAD_DATA", true],
        ["ROW_FAILED", true],
        ["INVALID_ARGUMENT", false],
      ],
    );
    assert.ok(!Object.keys(errors[0]).includes("isSkippable"));
  });

  it("reports why a line cannot be read apart from where it is", async () => {
    const [unread] = (await failingWrite("{}\n{oops\n", (row) => row)).report.failures;
    assert.equal(unread!.message, `in.jsonl:2: ${unread!.reason}`);
    const [thrown] = (await failingWrite("{}\n", (row) => row.missing.field)).report.failures;
    assert.equal(thrown!.reason, undefined);
  });

  it("gives the reason why a stage keeps losing its worker", async () => {
    const perform = () =>
      Promise.reject(troupeError("WORKER_DIED", "Any wording.", { reason: { message: "it was killed." } }));
    const stage = new Stage(
      { name: "read", place: "pool", steps: [], output: "count", concurrency: 1, needs: {} },
      { scheduler: new Scheduler(), skipsBroken: false, perform, performHere: perform },
    );
    await assert.rejects(stage.process({ kind: "rows", rows: [1], origins: [1] }, new AbortController().signal), {
      message: "The stage read keeps losing its worker: it was killed.",
    });
  });
});
