import assert from "node:assert/strict";
import FakeTimers from "@sinonjs/fake-timers";
import { ignore } from "../../../runtime/base/deferred";
import { IncomingCall } from "../../../runtime/rpc/incoming-call";
import { Slots } from "../../../runtime/worker/deployments/slots";

describe("a replica's slots", () => {
  let clock: FakeTimers.Clock;
  beforeEach(() => (clock = FakeTimers.install({ toFake: ["setTimeout", "performance"] })));
  afterEach(() => clock.uninstall());

  function oneSlot(countsStreamsApart: boolean, maxConnections = 10) {
    const slots = new Slots(ignore);
    slots.setLimits({ maxConcurrentQueries: 1, maxConnections, countsStreamsApart });
    const admit = () => {
      const call = new IncomingCall({ reply: ignore }, 1, "", "", "#http", undefined, []);
      slots.admit(call, { startedMs: performance.now(), args: undefined });
      return call;
    };
    return { slots, admit };
  }
  const quiet = { [Symbol.asyncIterator]: () => ({ next: () => new Promise<never>(ignore) }) };

  it("are given up by streams while there is room for connections, and when there is room again", async () => {
    const { slots, admit } = oneSlot(true, 1);
    const first = admit();
    void first.stream(quiet);
    assert.ok(slots.hasFreeSlot);
    void admit().stream(quiet);
    assert.ok(!slots.hasFreeSlot);
    slots.remove(first);
    await clock.tickAsync(500);
    assert.ok(slots.hasFreeSlot);
  });

  it("are given up by an upload that trickles", async () => {
    const { slots, admit } = oneSlot(true);
    const call = admit();
    for (let chunk = 0; chunk < 5; chunk++) {
      void call.read();
      await clock.tickAsync(300);
      call.receiveInput(new Uint8Array(1));
      await clock.tickAsync(0);
    }
    assert.ok(slots.hasFreeSlot);
  });

  it("are kept by a quiet stream where only maxConcurrentQueries is set", async () => {
    const { slots, admit } = oneSlot(false);
    void admit().stream(quiet);
    await clock.tickAsync(60_000);
    assert.ok(!slots.hasFreeSlot);
  });

  it("are lent out there while a client stalls, whose call then waits for its turn", async () => {
    const { slots, admit } = oneSlot(false);
    const stalled = admit();
    let hasResumed = false;
    void stalled.read().then(() => (hasResumed = true));
    await clock.tickAsync(1500);
    assert.ok(slots.hasFreeSlot);

    const other = admit();
    stalled.receiveInput(null);
    await clock.tickAsync(5000);
    assert.equal(hasResumed, false);
    slots.remove(other);
    await clock.tickAsync(0);
    assert.deepEqual([hasResumed, slots.hasFreeSlot, slots.connections.size], [true, false, 0]);
  });
});
