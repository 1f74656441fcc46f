import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { deferred } from "../../../runtime/base/deferred";
import type { BatcherOptions } from "../../../runtime/contracts/options/types";
import type { HostReport } from "../../../runtime/contracts/worker";
import { Frame, kindOf, valueIn } from "../../../runtime/rpc/frames";
import { IncomingCall } from "../../../runtime/rpc/incoming-call";
import { BatcherHost } from "../../../runtime/worker/batchers/batcher-host";
import { TestClock } from "../../support/clock";
import { scratchFolder } from "../../support/scratch-folder";

/** A batcher's host in this process, on real files. */
export class HostedBatcher {
  readonly clock = new TestClock();
  readonly notes: string[] = [];
  readonly #folder = scratchFolder();
  readonly journal = join(this.#folder.path, "id.journal");
  report: HostReport = {};
  #host: BatcherHost | undefined;

  constructor(public options: BatcherOptions) {}

  /** Starts the host. One that runs is first ended as by a kill or, with `"stop"`, in good order. */
  async start(ending: "kill" | "stop" = "kill") {
    if (ending === "stop") await this.#host?.stop("stopping");
    this.#host?.abandon();
    const spec = { role: "batcher", address: "id", name: "q", options: this.options, journal: this.journal } as const;
    const report = async (latest: HostReport) => {
      this.report = latest;
      this.notes.push(...(latest.notes ?? []));
    };
    this.#host = new BatcherHost(spec, { revive: (ref) => ref, report }, this.clock);
    await this.#host.start();
  }

  connect() {
    const closed = deferred();
    const calls = new Set<IncomingCall>();
    const answers = new Map<IncomingCall, (frame: Uint8Array) => void>();
    const channel = { whenClosed: closed.promise, reply: (call, frame) => answers.get(call)!(frame) };
    return {
      call: (method: string, ...args: unknown[]) =>
        new Promise<any>((resolve, reject) => {
          const call = new IncomingCall(channel, 1, "id", "", method, undefined, args);
          calls.add(call);
          answers.set(call, (frame) => {
            calls.delete(call);
            answers.delete(call);
            (kindOf(frame) === Frame.result ? resolve : reject)(valueIn(frame));
          });
          this.#host!.receive(call);
        }),
      async close() {
        closed.resolve();
        for (const call of [...calls]) call.abort();
        await nextTurn();
        await nextTurn();
      },
    };
  }

  readonly call = this.connect().call;

  take() {
    return this.call("take", false, true);
  }

  /** Takes and finishes every batch that is ready, and gives their rows. */
  async drain() {
    const batches: any[][] = [];
    for (let batch = await this.take(); batch; batch = await this.take()) {
      batches.push(batch.rows);
      await this.call("finish", batch.lease);
    }
    return batches;
  }

  /** The bytes of all of the batcher's files. */
  get diskBytes() {
    const { path } = this.#folder;
    return readdirSync(path).reduce((sum, name) => sum + statSync(join(path, name)).size, 0);
  }

  [Symbol.dispose]() {
    this.#host?.abandon();
    this.#folder[Symbol.dispose]();
  }
}

export async function hostedBatcher(options: BatcherOptions, rows: unknown[] = []) {
  const batcher = new HostedBatcher(options);
  await batcher.start();
  await batcher.call("add", rows);
  return batcher;
}
