import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { ChangeNotifier } from "../../../runtime/base/change-notifier";
import type { JobOptions } from "../../../runtime/contracts/options/types";
import { NodeResources } from "../../../runtime/server/cluster/node-resources";
import { JobIndex } from "../../../runtime/server/jobs/job-index";
import { LocalQueue } from "../../../runtime/server/jobs/local/local-queue";
import type { RunnerLaunch } from "../../../runtime/server/jobs/runner-process";
import type { JobRecord } from "../../../runtime/server/store/records";
import { TestClock } from "../../support/clock";
import { FakeRunner, type JobKind } from "./fake-runner";

/** What outlasts a runtime: the job folders, the saved records, and the code of each job. */
export class Disk {
  readonly root = mkdtempSync(join(tmpdir(), "troupe-test-"));
  readonly records = new Map<string, JobRecord>();
  readonly kinds = new Map<string, JobKind>();

  readonly store = {
    all: (collection: string) => (collection === "jobs" ? [...this.records.values()] : []) as never,
    put: async (collection: string, record: object) => {
      if (collection === "jobs") this.records.set((record as JobRecord).id, record as JobRecord);
    },
    remove: async () => {},
    settled: async () => {},
  };
}

/** The real queue, index and `JobRun` of one runtime, on a machine with two CPUs whose processes and time are faked. */
export class Runtime {
  readonly clock = new TestClock();
  readonly machine = new NodeResources({ CPU: 2 });
  readonly events: string[] = [];
  readonly cutShort: string[] = [];
  /** What the system throws when it is asked for a process. */
  startFault: Error | undefined;
  readonly index: JobIndex;
  readonly queue: LocalQueue;
  readonly #runners: FakeRunner[] = [];
  readonly #stopping = new AbortController();

  constructor(private readonly disk: Disk) {
    const { clock, machine } = this;
    const { root, store } = disk;
    const changes = new ChangeNotifier();
    this.index = new JobIndex({ clock, changes, store, workspace: { jobFolder: (id) => join(root, id) } });
    this.queue = new LocalQueue(this.index, {
      clock,
      changes,
      root,
      machine,
      stopping: this.#stopping.signal,
      events: { add: (_kind, text) => void this.events.push(text) },
      runners: { start: (launch) => this.#startRunner(launch), prepareSpare() {}, discardSpare() {} },
    });
  }

  /** Submits jobs together. An id such as `a_0` makes a job a member of the array `a`. */
  async submit(ids: string[], options: JobOptions = {}, kind: JobKind = "plain", cwd = this.disk.root) {
    const records = ids.map((id): JobRecord => {
      const paths = this.index.paths(id);
      mkdirSync(paths.folder);
      writeFileSync(paths.submission, JSON.stringify({ id, cwd, root: this.disk.root }));
      writeFileSync(paths.environment, "{}");
      this.disk.kinds.set(id, kind);
      const [arrayId = "", index] = id.split("_");
      return {
        id,
        array: index === undefined ? undefined : { id: arrayId, index: Number(index) },
        code: { file: "work.ts", exportName: "work", bundle: "hash" },
        label: "",
        options,
        debug: false,
        state: "QUEUED",
        message: "",
        attempt: 1,
        timeouts: 0,
        submittedAtMs: this.clock.epochMs(),
        startedAtMs: null,
        endedAtMs: null,
      };
    });
    await this.index.add(records);
    this.queue.add(records);
  }

  /** The runner of the job's latest attempt. */
  runner(id: string) {
    return this.#runners.findLast(({ launch }) => basename(launch.paths.folder) === id)!;
  }

  async finish(id: string) {
    this.runner(id).succeed();
    await this.clock.advance(0);
  }

  cancel(id: string) {
    return this.queue.cancel(this.index.select(id));
  }

  stop(limitMs: number) {
    this.#stopping.abort();
    return this.queue.preemptAll({ limitMs, cutShort: (sentence) => void this.cutShort.push(sentence) });
  }

  states() {
    return this.index.all().map(({ state }) => state);
  }

  /** The job's state and its counts. */
  standing(id: string) {
    const { state, attempt, timeouts } = this.index.get(id);
    return { state, attempt, timeouts };
  }

  message(id: string) {
    return this.queue.liveInfoOf(this.index.get(id)).message;
  }

  log(id: string) {
    return readFileSync(this.index.paths(id).stderr, "utf8");
  }

  #startRunner(launch: RunnerLaunch) {
    if (this.startFault) throw this.startFault;
    const runner = new FakeRunner(launch, this.disk.kinds.get(basename(launch.paths.folder))!);
    this.#runners.push(runner);
    return runner;
  }
}
