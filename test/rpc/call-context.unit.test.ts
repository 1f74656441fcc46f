import assert from "node:assert/strict";
import { sharedBetweenCopies } from "../../runtime/contracts/shared-state";
import { FAMILY_ADDRESS } from "../../runtime/contracts/system-methods";
import { ValueReader } from "../../runtime/contracts/values/value-reader";
import type { Call } from "../../runtime/rpc/call";
import { LENGTH_BYTES } from "../../runtime/rpc/frames";
import { invocationOf, invoke } from "../../runtime/rpc/invoke";

/** A route that keeps the calls that it is given, and never answers. */
function recordingRoute(address = "actor") {
  const calls: Call[] = [];
  return { address, calls, submit: (call: Call) => void calls.push(call) };
}

/** The headers in a call's frame, which follow its kind, id, address, key and method. */
function headersSent({ frame }: Call) {
  const reader = new ValueReader(Buffer.from(frame), LENGTH_BYTES + 1);
  reader.varint();
  for (let field = 0; field < 3; field++) reader.name();
  return reader.root(undefined);
}

describe("a call's context", () => {
  it("has no headers unless a hook adds some", () => {
    const route = recordingRoute(FAMILY_ADDRESS);
    void invoke(invocationOf(route, "key", { retries: 1 }), "add", [1]);
    assert.deepEqual(route.calls.map(headersSent), [undefined]);
  });

  it("belongs to that call alone, though a handle makes all of its calls from one invocation", () => {
    const route = recordingRoute();
    const { signal } = new AbortController();
    const invocation = invocationOf(route, "", { group: "io", signal }, (call) => {
      if (call.method === "marked") call.addHeaders({ pid: 7 });
    });
    for (const method of ["marked", "plain"]) void invoke(invocation, method, []);
    assert.deepEqual(route.calls.map(headersSent), [{ group: "io", pid: 7 }, { group: "io" }]);
    assert.ok(route.calls.every(({ context }) => context.signal === signal));
  });

  it("names the caller on a worker's call to a family, in the form of the first release", () => {
    const family = recordingRoute(FAMILY_ADDRESS);
    const actor = recordingRoute();
    // A role can be set only once, so the test writes it where every release reads it.
    const shared = sharedBetweenCopies<{ home: object }>();
    shared.home = { root: "", stateFolder: "", isWorker: true };
    try {
      for (const route of [family, actor]) void invoke(invocationOf(route), "add", []);
    } finally {
      delete shared.home;
    }
    assert.deepEqual(family.calls.map(headersSent), [{ group: undefined, pid: process.pid }]);
    assert.deepEqual(actor.calls.map(headersSent), [undefined]);
  });

  it("refuses a call whose signal has aborted, before the caller's own hook counts it", async () => {
    const route = recordingRoute();
    const signal = AbortSignal.abort(new Error("Too late."));
    const invocation = invocationOf(route, "", { signal }, () => assert.fail("The call was admitted."));
    await assert.rejects(invoke(invocation, "add", []), /Too late/);
    assert.deepEqual(route.calls, []);
  });
});
