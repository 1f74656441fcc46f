import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { deferred, ignore } from "../../runtime/base/deferred";
import type { CallOutcome, Route } from "../../runtime/rpc/call";
import type { Peer } from "../../runtime/rpc/peer";
import { Router } from "../../runtime/rpc/router";
import { ActorLink } from "../../runtime/sdk/actors/actor-link";
import { PoolWorker } from "../../runtime/sdk/pool/pool-worker";
import { fillCallMemory, stalledCallee } from "./stalled-callee";

const LARGE = new Uint8Array(600 * 1024);

/** Each stops sending if it does not get a call back, or takes the callee for gone. */
const ROUTES: Record<string, (peer: Peer) => Route> = {
  "an actor": (peer) => {
    const control = { request: async () => ({ socket: "" }), outcomeOf: () => new Promise(ignore) };
    return new ActorLink("", control as any, { to: () => peer }, () => "id");
  },
  "a deployment": (peer) => {
    const router = new Router("app", { to: () => peer } as any, { fateOf: () => new Promise(ignore) });
    const replicas = [{ actorHandle: { incarnation: "a", socket: "" }, maxConcurrentQueries: 3 }];
    router.update({ revision: "1", maxQueuedRequests: -1, replicas } as any);
    return router;
  },
};

for (const place of ["in memory", "on disk"]) {
  describe(`calls that wait in the caller, ${place},`, () => {
    if (place === "on disk") fillCallMemory();

    for (const [name, routeTo] of Object.entries(ROUTES)) {
      it(`never reach ${name} once they are cancelled`, async () => {
        const { call, received, startReading } = stalledCallee(undefined, routeTo);
        const abort = new AbortController();
        const first = call(["first", LARGE]);
        const cancelled = [LARGE, 1, LARGE, 1].map((value) => call(["cancelled", value], abort.signal));
        const last = call(["last", LARGE]);
        await nextTurn();
        abort.abort();
        for (const each of cancelled) await assert.rejects(each, { name: "AbortError" });
        startReading();
        await Promise.all([first, last]);
        assert.deepEqual(
          received.map(([label]) => label),
          ["first", "last"],
        );
      });
    }

    it("are overtaken by the cancellation of an earlier call", async () => {
      const events: unknown[] = [];
      const { call, startReading } = stalledCallee((incoming) => {
        const [label] = incoming.args;
        events.push(label);
        if (label === "running") incoming.onAbort = () => events.push("aborted");
        else incoming.resolve(undefined);
      });
      const abort = new AbortController();
      const running = call(["running"], abort.signal);
      const later = ["begun", "waiting"].map((label) => call([label, LARGE]));
      abort.abort();
      await assert.rejects(running);
      startReading();
      await Promise.all(later);
      assert.deepEqual(events, ["running", "begun", "aborted", "waiting"]);
    });

    it("count as never started when the connection ends", async () => {
      const outcomes: CallOutcome[] = [];
      const ended = deferred();
      const done = (_: unknown, outcome: CallOutcome) => outcomes.push(outcome) === 2 && ended.resolve();
      const routeTo = (peer: Peer): Route => ({ address: "", submit: (each) => each.sendTo({ peer, done }) });
      const { call, calls, near } = stalledCallee(undefined, routeTo);
      const answers = Promise.allSettled([call([LARGE]), call([LARGE])]);
      near.destroy();
      await ended.promise;
      assert.deepEqual(outcomes, ["lost", "returned"]);
      for (const each of calls) each.fail(undefined);
      await answers;
    });
  });
}

describe("a small call that is cancelled in the tick that made it", () => {
  it("is not sent, and leaves its pool worker idle", async () => {
    let worker!: PoolWorker;
    const { call, received, startReading } = stalledCallee(undefined, (peer) => {
      worker = new PoolWorker(peer, undefined, { onDone: ignore, onLoadFailed: ignore, onStuck: ignore });
      const poolFunction = { prefetch: { record: ignore }, loadFailures: { loaded: ignore } };
      return { address: "", submit: (each) => worker.send(each, poolFunction as any) };
    });
    startReading();
    const abort = new AbortController();
    const answers = [call([1]), call([2], abort.signal), call([3])];
    abort.abort();
    await Promise.allSettled(answers);
    assert.deepEqual([received, worker.inFlight], [[[1], [3]], 0]);
  });
});
