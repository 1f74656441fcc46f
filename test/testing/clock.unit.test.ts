import assert from "node:assert/strict";
import { install } from "@sinonjs/fake-timers";
import { deferred } from "../../runtime/base/deferred";
import type { AlarmOptions } from "../../runtime/contracts/options/types";
import { currentActor } from "../../runtime/sdk";
import { testActor } from "../../runtime/testing/test-actor";
import { silenceLogs } from "./quiet";

const DAY_MS = 86_400_000;

class Bell {
  state = { rung: [] as [name: string, atMs: number][], sleeps: 0 };
  onRing = (_name: string): unknown => undefined;
  in(name: string, ms: number, options?: AlarmOptions) {
    const atMs = Date.now() + ms;
    currentActor().setAlarm(name, atMs, options);
    return atMs;
  }
  at(name: string, atMs: number) {
    currentActor().setAlarm(name, atMs);
  }
  async onAlarm(name: string) {
    await new Promise((resolve) => setImmediate(resolve));
    this.state.rung.push([name, new Date().getTime()]);
    await this.onRing(name);
  }
  onStop() {
    this.state.sleeps++;
  }
  names() {
    return this.state.rung.map(([name]) => name);
  }
}

describe("a test actor's clock", () => {
  silenceLogs();

  for (const options of [{}, { key: "k" }]) {
    it(`rings each alarm of ${options.key ? "a member" : "an actor"} at exactly its time, also after a restart`, async () => {
      const { actor, clock, restart, instance } = testActor(Bell, options);
      const firstMs = await actor.in("first", 60_000);
      await clock.advance(59_999);
      assert.deepEqual(await actor.names(), []);
      await clock.advance(1);
      const lateMs = await actor.in("late", 365 * DAY_MS);
      const soonMs = await actor.in("soon", 1000);
      assert.equal(soonMs, clock.now() + 1000);
      await restart();
      await clock.advance(400 * DAY_MS);
      assert.deepEqual(instance().state.rung, Object.entries({ first: firstMs, soon: soonMs, late: lateMs }));
    });
  }

  it("takes a time from the test's own Date, and leaves that Date alone", async () => {
    const Before = Date;
    const { actor, clock } = testActor(Bell);
    await actor.in("other", DAY_MS);
    await actor.at("given", Date.now() + 1000);
    await clock.advance(1000);
    assert.deepEqual(await actor.names(), ["given"]);
    await clock.advance(DAY_MS);
    assert.ok(Date === Before && new Date().constructor === Date && Date.now() < clock.now() - DAY_MS / 2);
  });

  it("rings an alarm that is due at once by itself", async () => {
    const { actor, instance } = await testActor(Bell);
    const rung = deferred<string>();
    instance().onRing = rung.resolve;
    await actor.in("now", 0);
    assert.equal(await rung.promise, "now");
  });

  it("retries with backoff, and rejects only for an alarm that has used up its tries", async () => {
    const { actor, clock, instance, errors } = await testActor(Bell);
    const failure = new RangeError("down");
    instance().onRing = () => Promise.reject(failure);
    await actor.in("send", 1000, { retries: 2, backoff: { initialS: 10 } });
    await clock.advance(5999);
    assert.deepEqual(errors, [failure]);
    assert.equal(await clock.advanceToNext(), true);
    await assert.rejects(clock.advance(DAY_MS), (error) => error === failure);
    assert.equal(errors.length, 3);
    assert.equal(await clock.advanceToNext(), false);
    await assert.rejects(clock.advance(-1), { code: "INVALID_ARGUMENT" });
  });

  it("rings an alarm again whose handler a crash has cut short", async () => {
    const { actor, clock, instance, crash } = await testActor(Bell);
    const ringing = deferred<string>();
    instance().onRing = (name) => new Promise(() => ringing.resolve(name));
    await actor.in("a", 1000);
    const advanced = clock.advance(1000);
    await ringing.promise;
    await crash();
    await advanced;
    assert.deepEqual(await actor.names(), ["a"]);
  });

  it("puts an idle member to sleep, and can be shared", async () => {
    const member = await testActor(Bell, { key: "k" });
    const other = testActor(Bell, { clock: member.clock });
    await other.actor.in("a", 100_000);
    await member.clock.advance(59_000);
    assert.equal(member.instance().state.sleeps, 0);
    await member.clock.advance(41_000);
    assert.equal(member.instance().state.sleeps, 1);
    assert.deepEqual(await other.actor.names(), ["a"]);
  });

  it("adds to a time that the test fakes", async () => {
    const fake = install({ now: 5000, toFake: ["Date"] });
    try {
      const { actor, clock } = testActor(Bell);
      assert.equal(await actor.in("a", 1000), 6000);
      await clock.advance(400);
      fake.setSystemTime(5600);
      assert.deepEqual([clock.now(), Date.now(), await actor.names()], [6000, 5600, ["a"]]);
    } finally {
      fake.uninstall();
    }
  });
});
