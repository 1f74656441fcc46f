import assert from "node:assert/strict";
import { deferred } from "../../runtime/base/deferred";
import { ABORT_ONLY, callFrame, Frame, kindOf, LENGTH_BYTES, valueFrame } from "../../runtime/rpc/frames";
import { PostponedFrames, type ValueFetch } from "../../runtime/rpc/postponed-frames";
import { fillCallMemory } from "./stalled-callee";

const callWith = (id: number, ...args: unknown[]) => callFrame(id, { address: "", key: "" }, "work", args);
const nameOf = (kind: unknown) => Object.entries(Frame).find(([, each]) => each === kind)?.[0];

/** Postpones the frames behind a fetch for call 1. The calls in `fetches` each need one more fetch. */
function postpone(frames: Uint8Array[], fetches: ValueFetch[] = []) {
  const events: string[] = [];
  const handled: Buffer[] = [];
  const postponed = new PostponedFrames({
    handle(frame) {
      if (fetches[0]?.callId === frame[1]) return fetches.shift();
      events.push(`${nameOf(frame[0])} ${frame[1]}`);
      handled.push(Buffer.from(frame));
      return undefined;
    },
    send: (answer) => events.push(`sent ${nameOf(kindOf(answer))} ${answer[LENGTH_BYTES + 1]}`),
    caughtUp: (hasClosed) => events.push(hasClosed ? "closed" : "open"),
  });
  for (const frame of frames) postponed.add(Buffer.from(frame.subarray(LENGTH_BYTES)));
  const fetch = deferred();
  const replayed = postponed.replayAfter({ callId: 1, finished: fetch.promise });
  return { postponed, events, handled, fetch, replayed };
}

describe("the frames behind a call that waits for a shared value", () => {
  fillCallMemory();

  it("keep their order and their bytes through further fetches and the disk, with the connection's end last", async () => {
    const large = callWith(2, new Uint8Array(300 * 1024).fill(7));
    const frames = [callWith(1), large, valueFrame(Frame.cancel, 2, ABORT_ONLY), valueFrame(Frame.goodbye, 0)];
    const { postponed, events, handled, fetch, replayed } = postpone(frames, [
      { callId: 2, finished: Promise.resolve() },
    ]);
    postponed.addEnd();
    fetch.resolve();
    await replayed;
    assert.deepEqual(events, ["call 1", "call 2", "cancel 2", "goodbye 0", "closed"]);
    assert.ok(handled[1]!.equals(large.subarray(LENGTH_BYTES)));
  });

  it("lose a call that is cancelled or whose fetch fails, and hold up no signal to an earlier call", async () => {
    const signals = [valueFrame(Frame.cancel, 2), valueFrame(Frame.credit, 9, 8)];
    const { events, fetch, replayed } = postpone([callWith(1), callWith(2), callWith(3), ...signals]);
    assert.deepEqual(events.splice(0), ["sent result 2", "credit 9"]);
    fetch.reject(new Error("Gone."));
    await replayed;
    assert.deepEqual(events, ["sent error 1", "call 3", "open"]);
  });
});
