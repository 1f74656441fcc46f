import assert from "node:assert/strict";
import type { Troupe } from "troupe";
import { Project } from "../support/project";
import { until } from "../support/wait";

const ACTORS = `
  import { appendFileSync } from "node:fs";
  import { setTimeout as sleep } from "node:timers/promises";
  import { connect, currentActor, currentCall } from "troupe";

  const note = (file: string, text: unknown) => appendFileSync(__dirname + "/" + file, text + "\\n");
  const batcher = async (name: string) => (await connect()).batchers.get(name);

  export class Helper { ping() { return "pong"; } }

  const buffer: string[] = [];
  export class Room {
    static timer: unknown;
    state = {};
    constructor() {
      Room.timer ??= setInterval(async () => { if (buffer.length) await (await batcher("flushed")).add(buffer.splice(0)); }, 10);
    }
    post(text: string) { buffer.push(text); }
  }

  export class Member {
    state: any = { rows: [] };
    asleep!: Promise<unknown>;
    onStart() {
      const { signal } = currentCall();
      this.asleep = new Promise((resolve) => signal.addEventListener("abort", resolve));
    }
    pid() { return process.pid; }
    rows() { return this.state.rows; }
    async helper() { return (this.state.helper ??= await (await connect()).actors.spawn(Helper, { shared: true })); }
    async consume(name: string) {
      const queue = await batcher(name);
      const held = await queue.take();
      void (async () => { for await (const rows of queue) this.state.rows.push(...rows); })();
      void this.asleep.then(() => held.finish()).catch((error) => note(name, error.code));
      void this.asleep.then(() => queue.next()).catch((error) => note(name, error.code));
      void this.asleep.then(() => currentActor().setAlarm("late", 0)).catch((error) => note(name, error.code));
    }
    async poll(name: string) {
      const queue = await batcher(name);
      void this.asleep.then(() => note(name, "asleep"));
      void (async () => { for (;;) { const rows = await queue.next(); this.state.rows.push(...(rows ?? [])); } })();
    }
    timer: any;
    startWriting() { this.timer = setInterval(() => currentActor().storage.set("beat", Date.now()), 10); }
    stopWriting() { clearInterval(this.timer); return this.timer !== undefined; }
    abortOnceAsleep() { void this.asleep.then(() => sleep(1, undefined, { signal: AbortSignal.abort() })); }
    failOnceAsleep() { void this.asleep.then(() => { throw new Error("The shared client broke."); }); }
  }`;

describe("a member that falls asleep", () => {
  let project: Project;
  let troupe: Troupe;
  const member = (key: string, name = "Member") =>
    troupe.actors.family(`actors.ts:${name}`, { durable: true, sleepAfterS: 0.2 }).get(key);
  const allAsleep = () =>
    until(async () => (await troupe.status()).actors.every(({ members }) => !members || members.awake === 0));

  before(async () => {
    project = new Project({ "actors.ts": ACTORS });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  it("does so only once its background code has stopped writing entries", async () => {
    await member("writer").startWriting();
    await member("idle").pid();
    await until(async () => (await troupe.status()).actors.every(({ members }) => !members || members.awake < 2));
    assert.equal(await member("writer").stopWriting(), true);
    await allAsleep();
  });

  it("keeps the timer with which it serves the whole family", async () => {
    const queue = await troupe.batchers.create("flushed", { batchSize: 1 });
    await member("first", "Room").post("one");
    assert.deepEqual((await queue.take())?.rows, ["one"]);
    await allAsleep();
    await member("second", "Room").post("two");
    assert.deepEqual((await queue.take())?.rows, ["two"]);
  });

  it("keeps the actors that it spawned, until it is reset", async () => {
    const helper = await member("owner").helper();
    await allAsleep();
    assert.equal(await (await member("owner").helper()).ping(), "pong");
    await allAsleep();
    await troupe.actors.reset(member("owner"));
    const death = await until(() =>
      helper.ping().then(
        () => undefined,
        (error: unknown) => error,
      ),
    );
    assert.match(death.message, /the actor that created it has ended/);
  });

  it("gives back its batches, takes no more and sets no alarms", async () => {
    const queue = await troupe.batchers.create("consumed", { batchSize: 1 });
    await queue.add(["held"]);
    const pid = await member("consumer").pid();
    await member("consumer").consume("consumed");
    await member("consumer").abortOnceAsleep();
    await until(() => project.has("consumed") && project.read("consumed") === "ACTOR_ENDED\n".repeat(3));
    await queue.add(["later"]);
    const rows = [(await queue.take())?.rows, (await queue.take())?.rows];
    assert.deepEqual(rows.flat().sort(), ["held", "later"]);
    assert.equal(await member("consumer").pid(), pid);
  });

  it("stores every row that next() has removed for it", async () => {
    const queue = await troupe.batchers.create("polled", { batchSize: 1 });
    const total = 5000;
    await queue.add(Array.from({ length: total }, (_, row) => row));
    const pollers = ["a", "b", "c", "d"].map((key) => member(key));
    await Promise.all(pollers.map((poller) => poller.poll("polled")));
    // The status may not yet tell that they have woken.
    await until(() => project.has("polled") && project.read("polled") === "asleep\n".repeat(pollers.length));
    await allAsleep();
    const stored = await Promise.all(pollers.map((poller) => poller.rows()));
    assert.equal(stored.flat().length + (await queue.peek(total)).length, total);
  });

  it("fails alone with an error that the sleep has not caused", async () => {
    const pid = await member("brittle").pid();
    await member("brittle").failOnceAsleep();
    await until(async () => (await troupe.status()).actors.some(({ warning }) => warning.includes('Member "brittle"')));
    assert.equal(await member("brittle").pid(), pid);
  });
});
