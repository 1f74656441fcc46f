import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ChangeNotifier } from "../../../runtime/base/change-notifier";
import type { Engine } from "../../../runtime/server/cluster/engine";
import type { TaskState } from "../../../runtime/server/cluster/providers/provider";
import { ClusterJob } from "../../../runtime/server/jobs/cluster/cluster-job";
import { LogTunnel } from "../../../runtime/server/jobs/cluster/log-tunnel";
import { JobIndex } from "../../../runtime/server/jobs/job-index";
import { jobPaths } from "../../../runtime/storage/job-folder";
import { TestClock } from "../../support/clock";

describe("a job on a cluster whose task is over", () => {
  let root: string;
  let clock: TestClock;
  let job: ClusterJob;
  let engineLog: string;

  const engine = {
    name: "lab",
    ask: (action: (provider: object) => unknown) => action({ output: async () => engineLog }),
    explainEnd: async () => "its task ended.",
  } as unknown as Engine;

  beforeEach(() => {
    root = mkdtempSync(join(tmpdir(), "troupe-test-"));
    clock = new TestClock();
    engineLog = "";
    const cluster = { name: "lab", engineId: "task-1", nonce: "n", formerTasks: 0, firstAttempt: 1 };
    const options = { timeoutMin: 1 };
    const record = { id: "job-1", cluster, options, state: "RUNNING", attempt: 1, timeouts: 0, endedAtMs: null };
    const store = {
      all: (collection: string) => (collection === "jobs" ? [record] : []),
      put: async () => {},
      settled() {},
    };
    const workspace = { jobFolder: (id: string) => join(root, id) };
    const index = new JobIndex({ clock, changes: new ChangeNotifier(), store: store as never, workspace });
    job = new ClusterJob("job-1", index, clock, () => {});
    mkdirSync(job.paths.folder);
    writeFileSync(job.paths.briefing, "{}");
    writeFileSync(job.paths.environment, "{}");
  });
  afterEach(() => rmSync(root, { recursive: true }));

  const newsOf = (news: object) => JSON.stringify({ attempt: 1, timeouts: 0, host: "node", startedAtMs: 1, ...news });
  const writeNews = (news: object) => writeFileSync(job.paths.news, newsOf(news));
  const poll = (phase?: TaskState["phase"]) => job.applyTaskState(engine, phase && { phase, detail: "" });

  function check(title: string, news: object, phase: TaskState["phase"], expected: object, hasCheckpoint = false) {
    it(title, async () => {
      writeNews(news);
      if (hasCheckpoint) writeFileSync(job.paths.checkpoint, "");
      await poll(phase);
      if (job.engineId !== undefined) {
        await clock.advance(3000);
        await poll(phase);
      }
      const { state, attempt, timeouts } = job.record;
      assert.deepEqual({ state, attempt, timeouts, needsTask: job.engineId === undefined }, expected);
    });
  }

  const again = (attempt: number, timeouts: number) => ({ state: "QUEUED", attempt, timeouts, needsTask: true });
  const ended = (state: string, attempt = 1) => ({ state, attempt, timeouts: 0, needsTask: false });
  const RUNNING = { phase: "running" };
  const DONE = { phase: "ended", ending: { state: "DONE", message: "" }, endedAtMs: 2 };

  check("runs again after its node was lost", RUNNING, "lost", again(2, 0));
  check(
    "runs again if its node shut down before the supervisor had finished",
    { ...RUNNING, isEvicted: true },
    "ended",
    again(2, 0),
  );
  check("fails when its hundredth node is lost", { ...RUNNING, attempt: 100 }, "lost", ended("FAILED", 100));
  check("runs again from a checkpoint after the engine's own timeout", RUNNING, "timeout", again(2, 1), true);
  check("ends at the engine's own timeout if it has no checkpoint", RUNNING, "timeout", ended("TIMEOUT"));
  check("is not counted twice if its supervisor has asked", { phase: "waiting", attempt: 2 }, "ended", again(2, 0));
  check("is cancelled if somebody has cancelled its task", RUNNING, "cancelled", ended("CANCELLED"));
  check("keeps the ending in its folder, whatever the engine says", DONE, "lost", ended("DONE"));

  for (const [phase, delayMs] of [
    ["ended", 3000],
    [undefined, 60_000],
  ] as const) {
    it(`fails without a result only after the shared disk has had ${delayMs} ms, if the task is ${phase ?? "forgotten"}`, async () => {
      writeNews(RUNNING);
      await poll(phase);
      await clock.advance(delayMs - 1);
      await poll(phase);
      assert.equal(job.record.state, "RUNNING");
      await clock.advance(1);
      await poll(phase);
      assert.deepEqual([job.record.state, job.record.message], ["FAILED", "it left no result: its task ended."]);
    });
  }

  it("gets its files out of the engine's log where no folder is shared", async () => {
    const settings = { mark: "@mark", offsets: { stdout: 7, stderr: 0 } };
    writeFileSync(job.paths.briefing, JSON.stringify({ courier: settings }));
    writeFileSync(job.paths.stdout, "before\n");
    const onNode = jobPaths(join(root, "node"));
    mkdirSync(onNode.folder);
    writeFileSync(onNode.checkpoint, "came with the job");
    const tunnel = new LogTunnel(onNode, settings, new TestClock());
    const result = Buffer.alloc(100_000, "result");
    writeFileSync(onNode.stdout, "größer\n");
    writeFileSync(onNode.result, result);
    writeFileSync(onNode.news, newsOf(DONE));

    engineLog = `a line of "setup"\n${printedBy(() => tunnel.flush())}`;
    assert.equal(
      printedBy(() => tunnel.flush()),
      "",
    );
    await poll("ended");
    assert.equal(job.record.state, "DONE");
    assert.deepEqual(readFileSync(job.paths.result), result);
    assert.deepEqual(
      [readFileSync(job.paths.stdout, "utf8"), readFileSync(job.paths.stderr, "utf8")],
      ["before\ngrößer\n", ""],
    );
    assert.equal(existsSync(job.paths.checkpoint), false);
  });
});

function printedBy(action: () => void) {
  const { write } = process.stdout;
  let printed = "";
  process.stdout.write = (text: string) => {
    printed += text;
    return true;
  };
  try {
    action();
  } finally {
    process.stdout.write = write;
  }
  return printed;
}
