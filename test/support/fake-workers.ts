import { Duplex } from "node:stream";
import { ChangeNotifier } from "../../runtime/base/change-notifier";
import { deferred, type Deferred } from "../../runtime/base/deferred";
import type { HostSpec, StartInfo, WorkerApi } from "../../runtime/contracts/worker";
import { answerFrom, Peer } from "../../runtime/rpc/peer";
import type { ActorPlacement } from "../../runtime/server/actors/actor-launcher";
import { Supervisor } from "../../runtime/server/actors/supervisor";
import { ActorSlot, WorkerGroup } from "../../runtime/server/workers/actor-slot";
import type { ProcessExit } from "../../runtime/server/workers/child";
import { WorkerProcess } from "../../runtime/server/workers/worker-process";
import { TestClock } from "./clock";

/** The runtime's real supervisor on a test clock, over workers that are objects in this process. */
export class FakeRuntime {
  readonly clock = new TestClock();
  readonly changes = new ChangeNotifier();
  readonly stopping = new AbortController().signal;
  readonly workspace = { root: "/project" };
  readonly notes: string[] = [];
  readonly logs = { note: (_log: string, text: string) => void this.notes.push(text) };
  readonly announcements: string[] = [];
  readonly events = { add: (_kind: string, text: string) => void this.announcements.push(text) };
  /** Every worker that has been started, the oldest first. */
  readonly workers: FakeWorker[] = [];

  /** Runs before a worker is started, and may refuse that by throwing. */
  onLaunch = () => {};

  // What the user's code does in a worker. A test replaces these.
  onCreate: (worker: FakeWorker) => unknown = () => {};
  onHealthCheck: (worker: FakeWorker) => unknown = () => {};
  onStop: (worker: FakeWorker) => unknown = () => {};

  readonly #placement: ActorPlacement = {
    slot: ({ address }) => {
      this.onLaunch();
      const worker = new FakeWorker(this);
      this.workers.push(worker);
      return new ActorSlot(new WorkerGroup(worker.process), address);
    },
    /** There are no resources, so whatever asks for some waits for ever. */
    reserve(_need, _request, onWaiting) {
      onWaiting({ reason: "Waiting for 1 GPU to be free.", isStuck: () => false });
      return never();
    },
  };
  readonly supervisor = new Supervisor(
    this.#placement,
    this.logs,
    this.changes,
    this.events,
    async () => {},
    this.clock,
  );

  get latest() {
    return this.workers.at(-1)!;
  }

  /** The time from the start of each worker to the start of the next. */
  get startGapsMs() {
    return this.workers.slice(1).map((worker, index) => worker.startedMs - this.workers[index]!.startedMs);
  }

  /** Lets everything happen that takes no time. */
  settle() {
    return this.clock.advance(0);
  }
}

/** The far end of a real `WorkerProcess`. */
export class FakeWorker {
  readonly process: WorkerProcess;
  readonly startedMs: number;
  /** The times at which health checks arrived. */
  readonly healthChecksMs: number[] = [];
  host: HostSpec | undefined;
  start: StartInfo | undefined;
  exit: ProcessExit | undefined;
  print!: (text: string) => void;

  readonly #exited = deferred<ProcessExit>();
  readonly #pipe = pipe();
  #thawed: Deferred<void> | undefined;

  constructor(runtime: FakeRuntime) {
    const { clock } = runtime;
    this.startedMs = clock.monotonicMs();
    const api: Partial<WorkerApi> = {
      create: async (host, start) => {
        this.host = host;
        this.start = start;
        await runtime.onCreate(this);
        return [];
      },
      command: async (_address, { kind }) => {
        if (kind === "closeConnections") return { closed: 0, cutOff: 0 };
        if (kind !== "checkHealth") return;
        this.healthChecksMs.push(clock.monotonicMs());
        await runtime.onHealthCheck(this);
      },
      ping: async () => void (await this.#thawed?.promise),
      stop: async () => void (await runtime.onStop(this)),
      leave: async () => this.die({ code: 0, description: "exited with code 0" }),
    };
    new Peer({ stream: this.#pipe.far }, { onCall: answerFrom(api) });

    const pid = 1000 + runtime.workers.length;
    const spawn = (output: (chunk: Buffer) => void) => {
      this.print = (text) => output(Buffer.from(text));
      const kill = () => this.die({ code: null, signal: "SIGKILL", description: "was killed by SIGKILL" });
      return { pid, pipe: this.#pipe.near, exited: this.#exited.promise, kill };
    };
    this.process = new WorkerProcess(`socket-${pid}`, spawn, undefined, clock);
  }

  /** Leaves pings unanswered until `thaw`, as an endless loop would. */
  freeze() {
    this.#thawed = deferred();
  }

  thaw() {
    this.#thawed?.resolve();
  }

  die(exit: Partial<ProcessExit> = {}) {
    this.exit ??= { code: 1, signal: null, description: "exited with code 1", ...exit };
    this.#pipe.near.destroy();
    this.#pipe.far.destroy();
    this.#exited.resolve(this.exit);
  }
}

export function never() {
  return new Promise<never>(() => {});
}

function pipe() {
  const end = (other: () => Duplex) =>
    new Duplex({
      read() {},
      write(chunk: Buffer, _encoding, done) {
        other().push(Buffer.from(chunk));
        done();
      },
    });
  const near: Duplex = end(() => far);
  const far: Duplex = end(() => near);
  return { near, far };
}
