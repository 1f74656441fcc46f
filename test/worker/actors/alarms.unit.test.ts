import assert from "node:assert/strict";
import { copyFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { ActorContext } from "../../../runtime/contracts/actors/context";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import { IncomingCall } from "../../../runtime/rpc/incoming-call";
import { Journal } from "../../../runtime/storage/journal";
import { DurableStore } from "../../../runtime/worker/actors/durable-store";
import { SocketHub } from "../../../runtime/worker/actors/sockets/socket-hub";
import { Instance } from "../../../runtime/worker/actors/instance";
import { TestClock } from "../../support/clock";
import { range } from "../../support/rows";
import { scratchFolder } from "../../support/scratch-folder";

type Handler = (name: string, context: ActorContext, state: any) => unknown;

const forever = () => new Promise(() => {});

/** The real store, mailboxes and instances of a family, in this process and on a clock that the test advances. */
class TestFamily {
  readonly clock = new TestClock();
  /** The names of the alarms whose handlers have begun, in this run. */
  begun: string[] = [];
  store!: DurableStore;
  onAlarm: Handler = () => {};
  onStart = (_context: ActorContext) => {};

  readonly #folder = scratchFolder();
  #members = new Map<string, Instance>();
  #runs = 0;

  constructor() {
    this.#open(false, "v1");
    this.#startAlarms();
  }

  get path() {
    return join(this.#folder.path, `run-${this.#runs}`);
  }

  /** Runs `action` as a call of a member, and waits for its commit. */
  async call(key: string, action: (context: ActorContext, state: any) => unknown) {
    const call = new IncomingCall({ reply() {} }, 1, "", key, "run", undefined, [action]);
    this.member(key).mailbox.post(call);
    while (!call.isAnswered) await nextTurn();
  }

  set(key: string, name: string, options?: object) {
    return this.call(key, ({ setAlarm }) => setAlarm(name, this.clock.epochMs(), options));
  }

  inspect(key: string) {
    return this.member(key).inspect() as any;
  }

  /** Commits wait for the event loop and not for the clock, so time moves on in steps. */
  async advance(ms: number, steps = 10) {
    for (let step = 0; step < steps; step++) {
      await this.clock.advance(ms / steps);
      await nextTurn();
    }
  }

  /** Goes on from what is on disk at this moment, as the next process would after a `kill -9`. */
  async restart({ isAfterCrash = true, bundle = "v1", beforeAlarms = async () => {} } = {}) {
    const { path } = this;
    this.#runs++;
    copyFileSync(path, this.path);
    this.store.close();
    this.#open(isAfterCrash, bundle);
    await beforeAlarms();
    this.#startAlarms();
    await this.advance(100);
  }

  dispose() {
    this.store.close();
    this.#folder[Symbol.dispose]();
  }

  member(key: string) {
    const known = this.#members.get(key);
    if (known) return known;
    const durable = this.store.stateOf(key);
    const spec = { namespace: "", label: key, rules: { maxConcurrency: 2 }, restarts: 0, isRestart: false, durable };
    const instance = new Instance(spec);
    const object = {
      state: { rung: 0 },
      run: (action: (context: ActorContext, state: any) => unknown) => void action(instance.context, object.state),
      onStart: () => this.onStart(instance.context),
      onAlarm: (name: string) => {
        this.begun.push(name);
        return this.onAlarm(name, instance.context, object.state);
      },
    };
    this.#members.set(key, instance);
    instance
      .start(() => object)
      .catch((error) => {
        this.#members.delete(key);
        instance.abandon((call) => call.reject(error));
      });
    return instance;
  }

  #open(isAfterCrash: boolean, bundle: string) {
    const { path, clock } = this;
    this.begun = [];
    this.#members = new Map();
    const socketHub = new SocketHub({} as never, () => {});
    this.store = new DurableStore({ path, clock, revive: () => {}, socketHub, bundle, isAfterCrash, onChange() {} });
  }

  #startAlarms() {
    this.store.alarmScheduler.start((call) => this.member(call.key).mailbox.post(call));
  }
}

describe("alarms", () => {
  let family: TestFamily;
  let logged: string[];
  beforeEach(() => {
    logged = [];
    for (const method of ["log", "warn", "error"] as const) {
      mock.method(console, method, (text: unknown) => logged.push(String(text)));
    }
    family = new TestFamily();
  });
  afterEach(() => {
    family.dispose();
    mock.restoreAll();
  });

  const failed = () => family.store.report().failedAlarms?.latest.map(({ name, attempts }) => [name, attempts]) ?? [];
  const journalBytes = () => statSync(family.path).size;

  function fillDisk() {
    const error = troupeError("STORAGE_FAILED", "Could not write.", { cause: new Error("no space left") });
    const { mock: append } = mock.method(Journal.prototype, "append", () => assert.fail(error));
    return () => append.restore();
  }

  for (const [where, keyOf] of Object.entries({ "one actor": () => "", "a family": (n: number) => `k${n}` })) {
    it(`of ${where} write in proportion to their number, share syncs, and ring in order`, async () => {
      const { mock: append } = mock.method(Journal.prototype, "append");
      const bytesFor = async (count: number) => {
        const before = journalBytes();
        const names = range(0, count).map((n) => `order-${n}`);
        family.begun = [];
        await Promise.all(names.map((name, n) => family.set(keyOf(n), name)));
        await family.advance(100);
        assert.deepEqual(family.begun, names);
        return journalBytes() - before;
      };
      family.onAlarm = (_name, _context, state) => state.rung++;
      const few = await bytesFor(300);
      assert.ok((await bytesFor(3000)) < 12 * few);
      assert.ok(append.callCount() < 30);
      assert.deepEqual([...family.store.stored.allAlarms()], []);
    });
  }

  it("are not written with a change of state, and do not write a state that they leave alone", async () => {
    await family.call("", ({ setAlarm }) => range(0, 1000).forEach((n) => setAlarm(`later-${n}`, 1e15)));
    let before = journalBytes();
    await family.call("", (_context, state) => state.rung++);
    assert.ok(journalBytes() - before < 100);

    await family.call("", (_context, state) => (state.text = "x".repeat(50_000)));
    before = journalBytes();
    await family.set("", "now");
    await family.advance(100);
    assert.deepEqual(family.begun, ["now"]);
    assert.ok(journalBytes() - before < 200);
  });

  it("do not ring once they are cancelled or put off, even by the alarm before them", async () => {
    family.onAlarm = (_name, { cancelAlarm, setAlarm }) => [cancelAlarm("b"), setAlarm("c", 1e15)];
    await Promise.all(["a", "b", "c"].map((name) => family.set("", name)));
    await family.advance(60_000);
    assert.deepEqual([family.begun, family.inspect("").alarms], [["a"], { c: new Date(1e15) }]);
  });

  it("refuse wrong options, and change nothing", async () => {
    await family.call("", () => {});
    await family.call("", ({ setAlarm }) => {
      for (const options of [{ retries: 1.5 }, { retrys: 1 }, { backoff: { initialS: -1 } }, 3]) {
        try {
          setAlarm("a", 0, options as object);
        } catch (error: any) {
          logged.push(error.code);
        }
      }
    });
    assert.deepEqual([logged, family.inspect("").alarms], [new Array(4).fill("INVALID_ARGUMENT"), {}]);
  });

  describe("whose handler throws", () => {
    const throwing = (fields = {}) => (family.onAlarm = () => Promise.reject(Object.assign(new Error("down"), fields)));

    it("are logged and set aside, not repeated, and keep the handler's changes", async () => {
      family.onAlarm = (_name, _context, state) => assert.fail(`down ${++state.rung}`);
      await family.set("", "a");
      await family.advance(600_000);
      assert.deepEqual([family.begun, logged[0]], [["a"], 'onAlarm("a") threw']);
      await family.restart();
      await family.call("", () => {});
      assert.deepEqual([family.begun, failed(), family.inspect("").state], [[], [["a", 1]], { rung: 1 }]);
    });

    it("are not set aside if the handler has set them again", async () => {
      family.onAlarm = (name, { setAlarm }) => {
        setAlarm(name, 1e15);
        throw new Error("down");
      };
      await family.set("", "a");
      await family.advance(1000);
      assert.deepEqual([failed(), family.inspect("").alarms], [[], { a: new Date(1e15) }]);
    });

    it("use their retries across a restart, are then set aside, and are cleared by setting or cancelling", async () => {
      throwing();
      await Promise.all(["a", "b"].map((name) => family.set("k", name, { retries: 2, backoff: { initialS: 10 } })));
      await family.advance(4000);
      assert.deepEqual(family.begun, ["a", "b"]);
      await family.restart();
      await family.advance(600_000, 100);
      assert.deepEqual(family.begun.toSorted(), ["a", "a", "b", "b"]);
      const { alarms, failedAlarms } = family.inspect("k");
      assert.deepEqual(
        [alarms, failedAlarms[0].name, failedAlarms[0].key, failedAlarms[0].attempts],
        [{}, "a", "k", 3],
      );
      assert.match(failedAlarms[0].message, /^onAlarm threw Error: down/);
      assert.match(logged.join("\n"), /The alarm "a" of member "k" was set aside after 3 attempts/);

      await family.restart();
      assert.equal(failed().length, 2);
      family.onAlarm = () => {};
      await family.call("k", ({ cancelAlarm }) => cancelAlarm("b"));
      await family.set("k", "a");
      await family.advance(100);
      assert.deepEqual([family.begun, failed()], [["a"], []]);
    });

    it("wait for the error's retryAfterS, and stop at retryable: false", async () => {
      throwing({ retryAfterS: 500 });
      await family.set("", "a", { retries: -1 });
      await family.advance(499_000);
      assert.deepEqual(family.begun, ["a"]);
      throwing({ retryable: false });
      await family.advance(600_000);
      assert.deepEqual(failed(), [["a", 2]]);
    });
  });

  it("are set aside if their changes cannot be encoded", async () => {
    family.onAlarm = (_name, _context, state) => (state.callback = () => {});
    await family.set("k", "a");
    await family.advance(60_000, 60);
    assert.deepEqual(failed(), [["a", 5]]);
  });

  describe("whose member cannot start", () => {
    const warning = () => family.store.alarmScheduler.delays.warning();
    async function failStarts(options?: object, fields = {}) {
      await family.call("k", ({ setAlarm }) => setAlarm("a", family.clock.epochMs() + 1000, options));
      await family.restart();
      family.onStart = () => assert.fail(Object.assign(new Error("no database"), fields));
      await family.advance(120_000, 24);
    }

    it("wait with a warning for as long as that lasts, and keep their own tries", async () => {
      await failStarts();
      assert.deepEqual([failed(), family.store.stored.alarm("k", "a")?.attempts], [[], undefined]);
      assert.match(warning()!, /"a" of member "k" is overdue.*onStart threw Error: no database/);
      family.onStart = () => {};
      await family.advance(6000);
      assert.deepEqual([family.begun, warning()], [["a"], undefined]);
    });

    it("are set aside once their retries are used up", async () => {
      await failStarts({ retries: 2 });
      assert.deepEqual([failed(), warning()], [[["a", 3]], undefined]);
    });

    it("are set aside if the error is not retryable", async () => {
      await failStarts(undefined, { retryable: false });
      assert.deepEqual(failed(), [["a", 1]]);
    });
  });

  it("are not blamed if a stop turns them away", async () => {
    await family.call("k", ({ setAlarm }) => setAlarm("a", family.clock.epochMs() + 1000, { retries: 0 }));
    const { mailbox } = family.member("k");
    mailbox.pause();
    await family.advance(2000);
    family.store.alarmScheduler.stop();
    mailbox.close("stopping");
    family.store.close();
    await family.restart({ isAfterCrash: false });
    assert.deepEqual([family.begun, failed()], [["a"], []]);
  });

  describe("that are cut short", () => {
    it("ring again for as long as it is the runtime that stops", async () => {
      family.onAlarm = forever;
      await family.set("", "a");
      for (let stops = 0; stops < 20; stops++) await family.restart({ isAfterCrash: false });
      assert.deepEqual([family.begun, failed()], [["a"], []]);
    });

    it("leave the journal alone in a process whose start fails", async () => {
      family.onAlarm = forever;
      await family.set("", "a");
      await family.advance(100);
      const before = journalBytes();
      await family.restart({ beforeAlarms: async () => family.store.close() });
      assert.equal(journalBytes(), before);
      await family.restart();
      assert.deepEqual([family.begun, family.store.stored.alarm("", "a")?.interruptions], [["a"], 1]);
    });

    it("are counted although a start sets them again before any alarm rings", async () => {
      family.onStart = ({ setAlarm }) => setAlarm("tick", family.clock.epochMs());
      family.onAlarm = forever;
      for (let runs = 0; runs < 12; runs++) await family.restart({ beforeAlarms: () => family.call("", () => {}) });
      assert.deepEqual([family.begun, failed()], [[], [["tick", 8]]]);
    });

    it("are told apart from the alarm that kills the process without a trace", async () => {
      family.onAlarm = (name, _context, state) =>
        new Promise((resolve) => family.clock.after(name === "bad" ? 1e9 : 1000, () => resolve(state.rung++)));
      const names = [...range(0, 50).map(String), "bad", ...range(50, 100).map(String)];
      await Promise.all(names.map((name) => family.set(name, name)));
      for (let step = 0; step < 400; step++) {
        if (family.begun.includes("bad")) await family.restart();
        else await family.advance(500, 2);
      }
      assert.deepEqual(failed(), [["bad", 8]]);
      await Promise.all(names.map((name) => family.call(name, () => {})));
      assert.deepEqual(
        names.filter((name) => family.inspect(name).state.rung !== 1),
        ["bad"],
      );
    });

    it("do not wait for ever behind another suspect, which is not blamed for them", async () => {
      family.onAlarm = forever;
      await Promise.all(["slow", "bad"].map((name) => family.set(name, name)));
      for (let step = 0; step < 100; step++) {
        if (family.begun.includes("bad")) await family.restart();
        else await family.advance(10_000, 2);
      }
      assert.deepEqual([failed(), family.begun], [[["bad", 8]], ["slow"]]);
    });

    it("are counted although onStart sets them again, until the code changes", async () => {
      family.onStart = ({ setAlarm }) => setAlarm("tick", family.clock.epochMs());
      family.onAlarm = forever;
      for (let runs = 0; runs < 12; runs++) {
        await family.call("", () => {});
        await family.advance(100);
        await family.restart();
      }
      assert.deepEqual([family.begun, failed()], [[], [["tick", 8]]]);
      await family.restart({ bundle: "v2" });
      await family.call("", () => {});
      await family.advance(100);
      assert.deepEqual([family.begun, failed()], [["tick"], []]);
    });
  });

  describe("on a full disk", () => {
    it("are rolled back with the state, wait, and ring once there is room", async () => {
      const dueMs = family.clock.epochMs() + 1000;
      await family.call("", ({ setAlarm }) => setAlarm("kept", dueMs));
      const makeRoom = fillDisk();
      await family.call("", ({ setAlarm, cancelAlarm }, state) => [
        cancelAlarm("kept"),
        setAlarm("new", 0),
        state.rung++,
      ]);
      await family.advance(60_000);
      const { state, alarms } = family.inspect("");
      assert.deepEqual([state, alarms, family.begun], [{ rung: 0 }, { kept: new Date(dueMs) }, []]);
      assert.equal(family.store.report().impairment?.kind, "FAILING");
      assert.match(family.store.report().impairment!.message, /no space left/);

      makeRoom();
      await family.advance(2000);
      assert.deepEqual([family.begun, family.store.report().impairment], [["kept"], undefined]);
    });

    it("ring again, without blame, if their handler's changes could not be written", async () => {
      let makeRoom = () => {};
      family.onAlarm = (_name, _context, state) => {
        state.rung++;
        if (family.begun.length <= 10) makeRoom = fillDisk();
      };
      await family.set("", "a");
      for (let round = 0; round < 30; round++) {
        await family.advance(5000);
        makeRoom();
      }
      assert.deepEqual([family.inspect("").state, family.begun.length, failed()], [{ rung: 1 }, 11, []]);
    });
  });
});
