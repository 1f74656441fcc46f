import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { deferred } from "../../../../runtime/base/deferred";
import type { ActorContext } from "../../../../runtime/contracts/actors/context";
import { IncomingCall } from "../../../../runtime/rpc/incoming-call";
import type { DurableState } from "../../../../runtime/worker/actors/durable-state";
import { DurableStore } from "../../../../runtime/worker/actors/durable-store";
import { Instance } from "../../../../runtime/worker/actors/instance";
import { SocketHub } from "../../../../runtime/worker/actors/sockets/socket-hub";
import { TestClock } from "../../../support/clock";
import { scratchFolder } from "../../../support/scratch-folder";

type Action = (context: ActorContext, object: any) => unknown;

/** One instance on the real store, in this process. */
export class StoredActor {
  store!: DurableStore;
  instance!: Instance;
  durable!: DurableState;
  isDiskFull = false;
  /** The messages that have left for the sockets. */
  readonly sent: unknown[] = [];
  readonly clock = new TestClock();
  readonly #folder = scratchFolder();
  #runs = 0;

  constructor(private readonly maxConcurrency = 1) {}

  get path() {
    return join(this.#folder.path, `run-${this.#runs}`);
  }

  /** Starts from what is on disk at this moment, as the next process would after a `kill -9`. */
  async start(construct: (context: ActorContext) => object = () => ({ state: { count: 0 } })) {
    const { path } = this;
    this.#runs++;
    if (this.#runs > 1) {
      copyFileSync(path, this.path);
      this.store.close();
    }
    const socketHub = new SocketHub({} as never, () => {});
    socketHub.sendNow = (actions) => this.sent.push(...actions.map((action) => Reflect.get(action, "message")));
    const spec = { path: this.path, clock: this.clock, socketHub, bundle: "v1", isAfterCrash: false };
    this.store = new DurableStore({ ...spec, revive() {}, onChange() {} });
    const { stored } = this.store;
    const commit = stored.commit.bind(stored);
    stored.commit = (...args) => (this.isDiskFull ? assert.fail("The disk is full.") : commit(...args));

    const rules = { maxConcurrency: this.maxConcurrency, methods: { read: { readOnly: true } } };
    const identity = { namespace: "", label: "room", restarts: 0, isRestart: false };
    this.durable = this.store.stateOf("");
    this.instance = new Instance({ ...identity, rules, durable: this.durable });
    const run = (action: Action) => action(this.instance.context, this.instance.object);
    await this.instance.start(() => Object.assign(construct(this.instance.context), { run, read: run }));
    this.store.commit();
    return this;
  }

  /** Runs `action` as a call. Gives the error with which that call is answered, if any. */
  async call(action: Action, method = "run") {
    const answered = deferred();
    const call = new IncomingCall({ reply: () => answered.resolve() }, 1, "", "", method, undefined, [action]);
    const errorFrame = call.errorFrame.bind(call);
    let failure: any;
    call.errorFrame = (error) => errorFrame((failure = error));
    this.instance.mailbox.post(call);
    await answered.promise;
    return failure;
  }

  async mustCall(action: Action, method?: string) {
    assert.ifError(await this.call(action, method));
  }

  broadcast(message: string) {
    this.durable.send({ kind: "broadcast", key: "", message });
  }

  get storage() {
    return this.instance.context.storage;
  }

  get state() {
    return this.instance.object?.state;
  }

  [Symbol.dispose]() {
    this.store.close();
    this.#folder[Symbol.dispose]();
  }
}
