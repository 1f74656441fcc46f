import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { deferred } from "../../../runtime/base/deferred";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import { Describer } from "../../../runtime/server/workers/describer";
import type { LocalWorkers } from "../../../runtime/server/workers/local-workers";

describe("loading code to describe it", () => {
  it("begins anew for a request that comes while an abandoned load is being ended", async () => {
    const exited = deferred();
    const hanging = {
      ask: () => exited.promise.then(() => Promise.reject(troupeError("WORKER_DIED", "it was ended."))),
      kill: () => exited.promise,
    };
    const answering = { ask: async () => ({ kind: "class" }), kill: async () => {} };
    const workers = [hanging, answering];
    const describer = new Describer({ launch: () => workers.shift() } as unknown as LocalWorkers);
    const code = { file: "a.ts", exportName: "A", bundle: "a" };

    const caller = new AbortController();
    const abandoned = assert.rejects(describer.describe(code, "replica", { env: {} }, caller.signal), /gone/);
    caller.abort(new Error("gone"));
    await nextTurn();
    const later = describer.describe(code, "replica", { env: {} });
    exited.resolve();
    await abandoned;
    assert.equal((await later).kind, "class");
  });
});
