import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import type { Troupe } from "troupe";
import { shapeOf, withInitialState } from "../../../runtime/worker/actors/state-defaults";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { failureOf, until, untilTolerant } from "../../support/wait";

const ledger = (version: string, defaults = "") => `import { currentActor } from "troupe";
${GATE}
export class Ledger {
  static options = { durable: true, methods: { sneak: { readOnly: true } } };
  state: any = { total: 0, rung: [], ${defaults} };
  atStart: unknown;
  onStart() { this.atStart = this.state.total; }
  add(n: number) { return (this.state.total += n); }
  set(key: string, value: unknown) { this.state[key] = value; }
  read() { return { ...this.state, version: "${version}", atStart: this.atStart }; }
  sneak() { this.state.total = -1; }
  addAndThrow() { this.state.total++; throw new Error("after the change"); }
  async *addAsStream() { yield 1; this.state.total += 10; }
  async transfer(name: string) { this.state.total -= 1000; await gate(name); this.state.total += 1000; }
  spoil() { this.state.total = 999; this.state.callback = () => {}; }
  remind(name: string, inMs: number) { currentActor().setAlarm(name, Date.now() + inMs); }
  forget(name: string) { currentActor().cancelAlarm(name); }
  async onAlarm(name: string) { if (name === "gated") await gate("alarm"); this.state.rung.push(name); }
}
export class Stateless {}`;

describe("durable actors", () => {
  let project: Project;
  let troupe: Troupe;
  beforeEach(async () => {
    project = new Project({ "ledger.ts": ledger("v1") });
    troupe = await project.connect();
  });
  afterEach(() => project[Symbol.asyncDispose]());

  const spawn = (options = {}) => troupe.actors.spawn("ledger.ts:Ledger", { name: "ledger", ...options });
  const crash = () => troupe.actors.kill("ledger", { noRestart: false });
  const journalBytes = () =>
    statSync(project.path(".troupe", "actors", readdirSync(project.path(".troupe", "actors"))[0]!)).size;

  it("have their state back, before onStart, after a crash and after a restart of the runtime", async () => {
    const actor = await spawn();
    await actor.add(5);
    await actor.set("when", new Map([[new Date(0), 1n]]));
    await crash();
    await actor.add(1);
    await project.killRuntime();
    assert.deepEqual(await actor.read(), {
      total: 6,
      rung: [],
      when: new Map([[new Date(0), 1n]]),
      version: "v1",
      atStart: 6,
    });
  });

  it("save when a method throws and when a stream ends, but not for a read-only method", async () => {
    const actor = await spawn();
    await assert.rejects(actor.addAndThrow(), /after the change/);
    for await (const item of actor.addAsStream()) assert.equal(item, 1);
    await actor.sneak();
    await crash();
    assert.equal((await actor.read()).total, 11);
  });

  it("never store the middle of an asynchronous call", async () => {
    const actor = await spawn();
    await actor.read();
    const added = actor.add(1);
    const interrupted = failureOf(actor.transfer("transfer"));
    await added;
    await crash();
    await interrupted;
    assert.equal((await actor.read()).total, 1);
  });

  it("let concurrent writes share a sync, write nothing for no change, and keep the journal small", async () => {
    const actor = await spawn();
    await actor.add(1);
    const before = journalBytes();
    await actor.read();
    assert.equal(journalBytes(), before);
    await actor.add(1);
    const oneWrite = journalBytes() - before;
    await Promise.all(Array.from({ length: 2000 }, () => actor.add(1)));
    assert.ok(journalBytes() < 500 * oneWrite);

    for (let round = 0; round < 100; round++) await actor.set("large", String(round).repeat(50_000));
    assert.ok(journalBytes() < 2_000_000);
    await crash();
    assert.deepEqual([(await actor.read()).total, (await actor.read()).large], [2002, "99".repeat(50_000)]);
  });

  it("undo a change that cannot be stored, and say which part", async () => {
    const actor = await spawn();
    await actor.add(1);
    await assert.rejects(actor.spoil(), { code: "NOT_SENDABLE", message: /undone: state\.callback is a function/ });
    assert.equal(await actor.add(1), 2);
  });

  it("fail a running call whose change is undone with another's", async () => {
    const actor = await spawn({ maxConcurrency: 2 });
    const running = failureOf(actor.transfer("undone"));
    await assert.rejects(actor.spoil(), { code: "NOT_SENDABLE" });
    project.write({ "undone.open": "" });
    assert.equal((await running).code, "NOT_SENDABLE");
  });

  it("ring an alarm again whose handler was cut short, whatever was stored meanwhile", async () => {
    const actor = await spawn({ maxConcurrency: 2 });
    await actor.remind("gated", 0);
    await until(() => project.has("alarm.reached"));
    await actor.add(1);
    await crash();
    project.write({ "alarm.open": "" });
    await until(async () => (await actor.read()).rung.join() === "gated");
  });

  it("stay dead when they are killed during a reload", async () => {
    const actor = await spawn();
    await actor.add(1);
    project.write({ "ledger.ts": `${ledger("v2")}\nawait gate("load");` });
    const reload = failureOf(troupe.actors.reload(actor));
    await until(() => project.has("load.reached"));
    await troupe.actors.kill(actor);
    project.write({ "load.open": "" });
    assert.equal((await reload).code, "ACTOR_DIED");
  });

  it("are not silently replaced by a holder of their name that is not durable", async () => {
    await spawn({ durable: false });
    await assert.rejects(spawn({ durable: true, getIfExists: true }), /is not durable/);
  });

  it("warn about a state above 1 MB", async () => {
    await (await spawn()).set("large", "x".repeat(1_500_000));
    await until(async () => /grown to 1\.4 MB/.test((await troupe.status()).actors[0]!.warning));
  });

  it("warn if they have neither a state property nor a use for storage", async () => {
    const { warning } = await project.json("actor", "register", "ledger.ts:Stateless", "--name", "none", "--durable");
    assert.match(warning, /has no "state" property/);
  });

  it("leave their state to the next of their name when killed, until it is reset", async () => {
    await (await spawn()).add(7);
    await troupe.actors.kill("ledger");
    const successor = await spawn({ shared: true });
    assert.equal(await successor.add(1), 8);
    await project.json("actor", "reset", "ledger");
    assert.equal(await successor.add(1), 1);

    await troupe.actors.kill("ledger");
    await troupe.actors.reset("ledger");
    assert.equal(await (await spawn()).add(0), 0);
    await assert.rejects(troupe.actors.reset("nobody"), { code: "ACTOR_NOT_FOUND" });
  });

  it("move to new code under load with their handles and state, and new fields get their defaults", async () => {
    const actor = await spawn();
    let added = 0;
    let isReloaded = false;
    const load = async () => {
      while (!isReloaded) assert.deepEqual(await Promise.all([actor.add(1), actor.add(1)]), [++added, ++added]);
    };
    const loaded = load();
    project.write({ "ledger.ts": ledger("v2", "currency: 'EUR'") });
    await project.json("actor", "reload", "ledger").finally(() => (isReloaded = true));
    await loaded;
    await project.json("stop");
    const { total, version, currency } = await actor.read();
    assert.deepEqual([total, version, currency], [added, "v2", "EUR"]);
  });

  it("go on with their old code when the new does not compile or start", async () => {
    const actor = await spawn();
    await actor.add(3);
    project.write({ "ledger.ts": "export class Ledger {" });
    await assert.rejects(troupe.actors.reload(actor), { code: "COMPILE_FAILED" });
    project.write({ "ledger.ts": ledger("v2", "broken: (null as any).x") });
    await assert.rejects(troupe.actors.reload(actor), {
      code: "RELOAD_FAILED",
      message: /old code: the constructor threw TypeError.*ledger\.ts:\d+/,
    });
    assert.deepEqual(await actor.read(), { total: 3, rung: [], version: "v1", atStart: 3 });
  });

  it("ring their alarms, and one that came due while the runtime was off exactly once", async () => {
    const actor = await spawn();
    await Promise.all([actor.remind("soon", 10), actor.remind("cancelled", 60_000), actor.forget("cancelled")]);
    await until(async () => (await actor.read()).rung.length === 1);
    // On a slow machine the alarm may be due before the runtime is off. It is then set again, further ahead.
    let dueMs = 0;
    for (let aheadMs = 1500; ; aheadMs *= 2) {
      await actor.remind("overdue", aheadMs);
      dueMs = (await troupe.actors.inspect(actor)).alarms.overdue?.getTime() ?? 0;
      await project.killRuntime();
      if (Date.now() < dueMs) break;
      await until(async () => (await actor.read()).rung.includes("overdue"));
      await actor.set("rung", ["soon"]);
    }
    await until(() => project.processes().length === 0 && Date.now() > dueMs);
    await until(async () => (await actor.read()).rung.length === 2);
    await crash();
    await actor.remind("last", 0);
    await until(async () => (await actor.read()).rung.includes("last"));
    assert.deepEqual(
      [(await actor.read()).rung, (await troupe.actors.inspect(actor)).alarms],
      [["soon", "overdue", "last"], {}],
    );
  });

  it("never fall below what they acknowledged, over 100 kill -9s of worker and runtime under load", async function () {
    this.timeout(900_000);
    const actor = await spawn();
    let acknowledged = 0;
    let answers = 0;
    let isOver = false;
    const violations: string[] = [];
    const load = async () => {
      while (!isOver) {
        const floor = acknowledged;
        const total = await actor
          .add(1)
          .catch((error) => void (error.code === "ACTOR_UNAVAILABLE" || violations.push(error.message)));
        if (total === undefined) continue;
        if (total <= floor) violations.push(`${total} after ${floor} had been acknowledged`);
        acknowledged = Math.max(acknowledged, total);
        answers++;
      }
    };
    const loads = Promise.all(Array.from({ length: 8 }, load));
    try {
      for (let kills = 0, lastPid = 0; kills < 102 && violations.length === 0; kills++) {
        // Each kill waits for the run before it to have answered under load.
        const pid = await untilTolerant(
          async () =>
            (await troupe.status()).actors.find((info) => info.state === "ALIVE" && info.pid !== lastPid)?.pid,
        );
        const before = answers;
        await until(() => answers > before + 20 || violations.length > 0);
        process.kill(kills % 3 === 2 ? project.runtime.pid : pid, "SIGKILL");
        lastPid = pid;
      }
    } finally {
      isOver = true;
      await loads;
    }
    assert.deepEqual(violations, []);
    const { total } = await untilTolerant(() => actor.read());
    assert.ok(total >= acknowledged && total >= answers);
  });
});

describe("the defaults of a restored state", () => {
  it("are added at any depth, without bringing back what the actor deleted", () => {
    const old = { users: { admin: 1 }, settings: { a: 1 } };
    const stored = { users: { ada: 2 }, settings: { a: 5 } };
    const now = { users: { admin: 1 }, settings: { a: 1, b: 2 }, list: [1] };
    assert.deepEqual(withInitialState(stored, now, shapeOf(old)), {
      users: { ada: 2 },
      settings: { a: 5, b: 2 },
      list: [1],
    });
  });
});
