import assert from "node:assert/strict";
import { IncomingCall } from "../../../runtime/rpc/incoming-call";
import { Instance } from "../../../runtime/worker/actors/instance";
import { Stalls } from "../../../runtime/worker/actors/stalls";
import { TestClock } from "../../support/clock";

describe("calls that wait behind a method", () => {
  let clock: TestClock;
  let instance: Instance;
  let stalls: Stalls;
  let isDebugged: boolean;
  beforeEach(async () => {
    clock = new TestClock();
    isDebugged = false;
    stalls = new Stalls(clock, { role: "actor", name: "h", namespace: "default" }, () => isDebugged);
    instance = new Instance({ namespace: "", label: "h", rules: {}, restarts: 0, isRestart: false });
    await instance.start(() => ({
      work: (seconds: number) => new Promise<void>((resolve) => clock.after(seconds * 1000, resolve)),
    }));
  });

  function work(seconds: number) {
    const call = new IncomingCall({ reply() {} }, 1, "", "", "work", undefined, [seconds]);
    instance.mailbox.post(call);
    return call;
  }

  async function warningAfter(seconds: number) {
    for (let second = 0; second < seconds; second++) {
      stalls.look(instance.mailbox.blockages);
      await clock.advance(1000);
    }
    return stalls.look(instance.mailbox.blockages);
  }

  it("bring a warning once they have waited for 30 s, until the method finishes", async () => {
    work(100);
    assert.equal(await warningAfter(50), undefined);
    work(1);
    assert.equal(await warningAfter(29), undefined);
    assert.match((await warningAfter(1))!, /behind work\(\), .*"troupe actor restart h"/);
    assert.equal(await warningAfter(25), undefined);
  });

  it("bring none while calls finish", async () => {
    for (let calls = 0; calls < 10; calls++) work(20);
    assert.equal(await warningAfter(75), undefined);
  });

  it("bring none behind a stream", async () => {
    work(100).isStreaming = true;
    work(1);
    assert.equal(await warningAfter(50), undefined);
  });

  it("do not count the time under a debugger, or in which the process stood still", async () => {
    work(1000);
    work(1);
    isDebugged = true;
    assert.equal(await warningAfter(50), undefined);
    isDebugged = false;
    await warningAfter(1);
    await clock.advance(100_000);
    assert.equal(await warningAfter(1), undefined);
  });
});
