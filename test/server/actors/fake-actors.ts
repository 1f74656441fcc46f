import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { unlessAborted } from "../../../runtime/base/unless-aborted";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import type { ActorHostSpec } from "../../../runtime/contracts/worker";
import { actorsFeature } from "../../../runtime/server/actors/feature";
import type { Session } from "../../../runtime/server/control/session";
import type { Services } from "../../../runtime/server/services";
import { StateJournal } from "../../../runtime/storage/state-journal";
import { FakeRuntime, type FakeWorker, never } from "../../support/fake-workers";

/** Records in memory, which refuse changes on demand. The changes of one tick are not grouped. */
export class MemoryStore {
  isFull = false;

  constructor(readonly collections: Record<string, { id: string }[]> = {}) {}

  all(collection: string): any[] {
    return this.collections[collection] ?? [];
  }

  async put(collection: string, record: { id: string }) {
    const cause = new Error("ENOSPC: no space left on device");
    if (this.isFull) throw troupeError("STORAGE_FAILED", "Nothing was changed.", { cause });
    this.collections[collection] = [...this.#without(collection, record.id), JSON.parse(JSON.stringify(record))];
  }

  async remove(collection: string, id: string) {
    this.collections[collection] = this.#without(collection, id);
  }

  #without(collection: string, id: string) {
    return this.all(collection).filter((record) => record.id !== id);
  }
}

/**
 * The actors' feature over fake workers. The user's source is one word, which is also its bundle's name and says what it
 * does: see `#construct`. The top level of "loads" never ends.
 */
export class FakeActors extends FakeRuntime {
  source = "v1";
  readonly feature: ReturnType<typeof actorsFeature>;

  constructor(
    readonly folder: string,
    readonly store = new MemoryStore(),
  ) {
    super();
    this.onCreate = (worker) => this.#construct(worker);
    const description = { kind: "class", options: undefined, methods: [] };
    const services = {
      ...this,
      workspace: { root: folder, path: (...parts: string[]) => join(folder, ...parts), bundleFolder: () => folder },
      outdatedCode: { isOutdated: (bundle: string) => bundle !== this.source },
      clusters: { admit: async () => {} },
      sockets: { countOf: () => 0, dropAfterReset() {} },
      bundler: { freeze: async () => ({ file: "a.ts", exportName: "A", bundle: this.source }) },
      placement: {
        describe: async ({ bundle }: { bundle: string }, _use: unknown, _environment: unknown, signal: AbortSignal) =>
          bundle === "loads" ? unlessAborted(never(), signal) : description,
      },
    };
    writeFileSync(join(folder, "bundle.mjs"), "");
    this.feature = actorsFeature(
      services as unknown as Services,
      { during: async (_args, request) => request() },
      () => [],
    );
  }

  /** The status of the only actor. */
  get info() {
    return this.feature.status!().actors![0]!;
  }

  /** The source that the latest worker was given. */
  get running() {
    return (this.latest.host as ActorHostSpec).code.bundle;
  }

  /** What the next runtime makes of the disk, if this one is killed now. */
  async afterKill() {
    const next = new FakeActors(this.folder, new MemoryStore({ ...this.store.collections }));
    await next.settle();
    return next;
  }

  /** Gives a command for the actor "a", and lets all happen that takes no time. `outcome` is "done" or the error. */
  async send(method: "reload" | "reset" | "restart" | "kill", params = {}) {
    const handler = this.feature.handlers[`actors.${method}`] as (params: object, session: Session) => unknown;
    return this.#run((session) => handler({ actor: { name: "a", namespace: "default" }, ...params }, session));
  }

  register(options = {}) {
    const request = { target: { file: "a.ts", exportName: "A" }, args: "", namespace: "default" };
    const spawn = this.feature.handlers["actors.spawn"];
    return this.#run((session) => spawn({ ...request, options: { name: "a", durable: true, ...options } }, session));
  }

  deploy(args: unknown[] = []) {
    const config = { actors: { a: { target: "a.ts:A", durable: true, args } }, written: {} };
    return this.#run(async (session) => (await this.feature.planConfig!(config, session)).apply());
  }

  async #run(task: (session: Session) => unknown) {
    const caller = new AbortController();
    const command = { outcome: "waiting", interrupt: () => caller.abort(new Error("interrupted")) };
    Promise.resolve(task({ signal: caller.signal } as Session)).then(
      () => (command.outcome = "done"),
      (error) => (command.outcome = `${error.code}: ${error.message}`),
    );
    await this.settle();
    return command;
  }

  async #construct(worker: FakeWorker) {
    const { code, journal, updateId } = worker.host as ActorHostSpec;
    if (code.bundle.includes("writes")) {
      const stored = new StateJournal(journal!);
      stored.commit([{ kind: "state", key: "", snapshot: { shape: "", state: Buffer.from(code.bundle) } }], updateId);
      stored.close();
    }
    if (code.bundle.includes("fills the disk")) this.store.isFull = true;
    if (code.bundle.includes("throws")) throw troupeError("ACTOR_DIED", "the constructor threw.");
    if (code.bundle.includes("hangs")) await never();
  }
}
