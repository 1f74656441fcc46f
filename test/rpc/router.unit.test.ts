import assert from "node:assert/strict";
import { ignore } from "../../runtime/base/deferred";
import { Call } from "../../runtime/rpc/call";
import { Frame } from "../../runtime/rpc/frames";
import { Router } from "../../runtime/rpc/router";

/** A router over replicas that have one slot each, and that answer only when the test has them. */
function routerOver(...names: string[]) {
  const sentTo = new Map<Call, string>();
  const peers = new Map<string, any>();
  const connections = {
    to(name: string) {
      peers.set(name, { send: (call: Call) => sentTo.set(call, name), hold: ignore });
      return peers.get(name);
    },
  };
  const router = new Router("app", connections as any, { fateOf: () => new Promise(ignore) });
  const setReplicas = (...current: string[]) =>
    router.update({
      revision: current.join(),
      maxQueuedRequests: -1,
      replicas: current.map((name) => ({ actorHandle: { incarnation: name, socket: name }, maxConcurrentQueries: 1 })),
    } as any);
  setReplicas(...names);
  const submit = (fields: Partial<Call> = {}) => {
    const call = Object.assign(new Call(router, "", "method", undefined), fields);
    router.submit(call);
    return call;
  };
  const giveUpSlot = (call: Call) => {
    call.answer(Frame.free, undefined);
    peers.get(sentTo.get(call)!).onFree();
  };
  return { router, sentTo, submit, setReplicas, giveUpSlot };
}

describe("a router", () => {
  it("keeps an affinity on its replica when others join, and lets no other request wait behind it", () => {
    const { router, sentTo, submit, setReplicas } = routerOver("a");
    const first = submit({ affinity: "ada" });
    setReplicas("a", "b");
    const second = submit({ affinity: "ada" });
    const other = submit({ affinity: "bob" });
    assert.deepEqual([sentTo.get(second), sentTo.get(other), router.waiting], [undefined, "b", 1]);
    first.answer(Frame.result, undefined);
    assert.deepEqual([sentTo.get(second), router.waiting], ["a", 0]);
  });

  it("moves the waiting requests of an affinity when its replica leaves, and forgets a cancelled one", () => {
    const { router, sentTo, submit, setReplicas } = routerOver("a");
    submit({ affinity: "ada" });
    const cancelled = submit({ affinity: "ada" });
    const waiting = submit({ affinity: "ada" });
    cancelled.cancel(undefined);
    setReplicas("b");
    assert.deepEqual([sentTo.get(cancelled), sentTo.get(waiting), router.waiting], [undefined, "b", 0]);
  });

  it("spreads connections evenly, and does not count them against the slots", () => {
    const { sentTo, submit, giveUpSlot } = routerOver("a", "b");
    const sockets = Array.from({ length: 10 }, () => {
      const call = submit({ opensConnection: true });
      giveUpSlot(call);
      return call;
    });
    assert.equal(sockets.filter((call) => sentTo.get(call) === "a").length, 5);
    for (const call of sockets) call.answer(Frame.result, undefined);
    const requests = [submit(), submit(), submit()];
    assert.deepEqual(
      requests.map((call) => sentTo.has(call)),
      [true, true, false],
    );
    requests[2]!.cancel(undefined);
  });
});
