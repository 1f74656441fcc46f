import { existsSync } from "node:fs";
import type { Clock, Timer } from "../../base/clock";
import { hasEnded, type JobInfo, type JobState } from "../../contracts/jobs/status";
import { jobPaths } from "../../storage/job-folder";
import { LogReader } from "../../storage/log-reader";
import type { Workspace } from "../../storage/workspace";
import type { LogWriter } from "../logs";
import type { LogStream } from "./log-stream";

const POLL_MS = 200;

interface JobWatcher {
  watchUnfinished(listener: (job: Pick<JobInfo, "id" | "state" | "attempt">) => void): void;
}

interface FollowedFile {
  readonly reader: LogReader;
  readonly writer: LogWriter;
}

/** Copies to the stream what jobs print. A job writes to its files itself, so they are read, but only while it runs. */
export class JobOutput {
  /** The files of each unfinished job, by its id. */
  readonly #files = new Map<string, FollowedFile[]>();
  readonly #running = new Set<string>();
  #timer: Timer | undefined;

  constructor(
    private readonly stream: LogStream,
    private readonly workspace: Pick<Workspace, "jobFolder">,
    private readonly clock: Clock,
  ) {}

  follow(jobs: JobWatcher): void {
    // What a job has printed under an earlier runtime, or before it was retried, is left out.
    let isStarting = true;
    jobs.watchUnfinished(({ id, state, attempt }) => {
      const skipsBacklog = isStarting || attempt > 1;
      if (!this.#files.has(id)) this.#files.set(id, this.#open(id, { skipsBacklog }));
      this.#update(id, state);
    });
    isStarting = false;
  }

  /** Copies what is left, for the end of the runtime. */
  flush(): void {
    for (const id of this.#running) this.#finishAttempt(id);
  }

  #update(id: string, state: JobState): void {
    if (state === "RUNNING") this.#running.add(id);
    else if (this.#running.delete(id) || hasEnded(state)) this.#finishAttempt(id);
    if (hasEnded(state)) this.#files.delete(id);

    if (this.#running.size > 0) {
      this.#timer ??= this.clock.every(POLL_MS, () => {
        for (const running of this.#running) this.#copy(running);
      });
    } else {
      this.#timer?.cancel();
      this.#timer = undefined;
    }
  }

  #open(id: string, { skipsBacklog }: { skipsBacklog: boolean }): FollowedFile[] {
    const { stdout, stderr } = jobPaths(this.workspace.jobFolder(id));
    return [stdout, stderr].map((path) => {
      const startsAtEnd = skipsBacklog && existsSync(path);
      const reader = new LogReader(path, startsAtEnd ? 0 : Infinity);
      if (startsAtEnd) reader.read();
      return { reader, writer: this.stream.open(id) };
    });
  }

  #copy(id: string): void {
    for (const { reader, writer } of this.#files.get(id) ?? []) writer.write(Buffer.from(reader.read()));
  }

  #finishAttempt(id: string): void {
    this.#copy(id);
    for (const { writer } of this.#files.get(id) ?? []) writer.close();
  }
}
