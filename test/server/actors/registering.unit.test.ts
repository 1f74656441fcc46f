import assert from "node:assert/strict";
import type { Client } from "../../../runtime/sdk/client";
import { untilUp } from "../../../runtime/sdk/tools/actors";
import { scratchFolder } from "../../support/scratch-folder";
import { FakeActors } from "./fake-actors";

/** Registers an actor whose start never ends, and waits for it as the CLI and the editor do. */
async function registerHanging(runtime: FakeActors, options = {}) {
  runtime.source = "hangs";
  await runtime.register(options);
  const session = { signal: new AbortController().signal };
  const request = async (method: string, params: { id: string }) =>
    method === "actors.locate" ? runtime.supervisor.locate(params.id, session.signal) : { info: runtime.info };
  const client = { control: { request } } as unknown as Client;
  const wait = { outcome: "waiting" };
  untilUp(client, { id: runtime.info.id, name: "a", namespace: "default" }, runtime.clock).then(
    () => (wait.outcome = "done"),
    (error) => (wait.outcome = `${error.code}: ${error.message}`),
  );
  return wait;
}

describe("waiting for a registered actor", () => {
  it("fails after 30 s of a start that is stuck, which goes on", async () => {
    using folder = scratchFolder();
    const runtime = new FakeActors(folder.path);
    const wait = await registerHanging(runtime);
    await runtime.clock.advance(29_000);
    assert.equal(wait.outcome, "waiting");
    await runtime.clock.advance(2000);
    assert.match(wait.outcome, /^UNRESPONSIVE: Actor "a" is registered and its start goes on.*onStart/);
    assert.equal(runtime.info.state, "PENDING");
  });

  it("has no limit while the actor waits for resources", async () => {
    using folder = scratchFolder();
    const runtime = new FakeActors(folder.path);
    const wait = await registerHanging(runtime, { gpus: 1 });
    await runtime.clock.advance(120_000);
    assert.deepEqual([wait.outcome, runtime.info.message], ["waiting", "Waiting for 1 GPU to be free."]);
  });
});
