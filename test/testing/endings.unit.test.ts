import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { deferred } from "../../runtime/base/deferred";
import { currentActor, type Handle } from "../../runtime/sdk";
import { testActor } from "../../runtime/testing/test-actor";

const forAnHour = () => new Promise((resolve) => setTimeout(resolve, 3_600_000));

describe("the end of a test actor's run", () => {
  for (const options of [{}, { key: "a" }]) {
    const kind = options.key ? "a member" : "an actor";

    it(`settles what the test awaits of ${kind}, wherever a crash finds it`, async () => {
      let stuckIn = "onStart";
      let reached = deferred();
      const pass = (hook: string) => {
        if (hook !== stuckIn) return undefined;
        stuckIn = "";
        reached.resolve();
        return forAnHour();
      };
      class Slow {
        onStart = () => pass("onStart");
        onStop = () => pass("onStop");
        onAlarm = () => pass("onAlarm");
        remind() {
          currentActor().setAlarm("a", Date.now() + 10);
        }
      }
      const kit = testActor(Slow, options);
      const crashDuring = async (...pending: Promise<unknown>[]) => {
        await reached.promise;
        reached = deferred();
        await Promise.all([kit.crash(), ...pending]);
      };
      await crashDuring(kit, kit.restart());
      for (const hook of ["onStart", "onStop"]) {
        stuckIn = hook;
        await crashDuring(kit.restart());
      }
      stuckIn = "onAlarm";
      await kit.actor.remind();
      await crashDuring(kit.clock.advance(10));
      await kit.close();
    });
  }

  it("stops the timers that its code sets afterwards", async () => {
    const gate = deferred();
    const set: unknown[] = [];
    class Poller {
      onStart() {
        void gate.promise.then(() =>
          set.push(
            setInterval(() => set.push("interval"), 1),
            setImmediate(() => set.push("immediate")),
          ),
        );
      }
    }
    await (await testActor(Poller)).close();
    gate.resolve();
    await nextTurn();
    await nextTurn();
    assert.deepEqual(
      set.map((timer: any) => timer._destroyed),
      [true, true],
    );
  });

  it("leaves a handle that says why it is dead, wherever it is passed", async () => {
    class Peer {
      ping(other?: Handle<Peer>): unknown {
        return other?.ping();
      }
    }
    const closed = await testActor(Peer);
    await closed.close();
    await using open = await testActor(Peer);
    await assert.rejects(open.actor.ping(closed.actor), /the test has closed it/);
  });
});
