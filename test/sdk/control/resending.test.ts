import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { WebSocketServer } from "ws";
import { PROTOCOL_REVISION, PROTOCOL_VERSION, VERSION } from "../../../runtime/contracts/version";
import { Control } from "../../../runtime/sdk/control/control";
import { Workspace } from "../../../runtime/storage/workspace";

/** What the stand-in does with a request. After "crash" and "stop", the next connection plays the next runtime. */
type Reaction = "answer" | "refuse" | "crash" | "stop";

/** A client, and a stand-in runtime on loopback that meets the client's requests with `reactions`, in order. */
async function standInRuntime(...reactions: Reaction[]) {
  const workspace = new Workspace(mkdtempSync(join(tmpdir(), "troupe-resending-")));
  const received: { method: string; params: unknown }[] = [];
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  server.on("connection", (socket) => {
    const send = (message: object) => socket.send(JSON.stringify(message));
    socket.on("message", (data) => {
      const { id, method, params } = JSON.parse(String(data));
      if (method === "hello") {
        const { stateFolder } = workspace;
        return send({
          id,
          result: {
            pid: process.pid,
            version: VERSION,
            protocol: PROTOCOL_VERSION,
            revision: PROTOCOL_REVISION,
            stateFolder,
          },
        });
      }
      received.push({ method, params });
      switch (reactions.shift() ?? "answer") {
        case "answer":
          return send({ id, result: `answer to request ${received.length}` });
        case "refuse":
          return send({ id, error: { name: "Error", message: "Refused." } });
        case "crash":
          return socket.terminate();
        case "stop":
          send({ event: "stopping" });
          return socket.close();
      }
    });
  });
  await once(server, "listening");

  const url = `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
  workspace.prepare();
  writeFileSync(workspace.runtimeFile, JSON.stringify({ pid: process.pid, url, token: "test", version: VERSION }));
  const launcher = () => Promise.reject(new Error("The client tried to start a real runtime."));
  const control = new Control(workspace, { role: "program", launcher });
  return {
    control,
    received,
    async [Symbol.asyncDispose]() {
      control.close();
      await new Promise((resolve) => server.close(resolve));
      rmSync(workspace.root, { recursive: true });
    },
  };
}

describe("a control request that the runtime leaves unanswered", () => {
  const lookUp = { method: "actors.get", params: { name: "hits", namespace: "default" } } as const;
  const kill = { method: "actors.kill", params: { actor: { id: "a1" }, noRestart: true } } as const;
  const unavailable = { code: "RUNTIME_UNAVAILABLE", message: /went away before it answered/ };

  it("is sent again after a crash if it is idempotent", async () => {
    await using runtime = await standInRuntime("crash");
    assert.equal(await runtime.control.request(lookUp.method, lookUp.params), "answer to request 2");
    assert.deepEqual(runtime.received, [lookUp, lookUp]);
  });

  it("fails after a crash if it is not idempotent, and the next request connects anew", async () => {
    await using runtime = await standInRuntime("crash");
    await assert.rejects(runtime.control.request(kill.method, kill.params), unavailable);
    await runtime.control.request(lookUp.method, lookUp.params);
    assert.deepEqual(runtime.received, [kill, lookUp]);
  });

  it("is sent again, idempotent or not, if the runtime said that it was stopping", async () => {
    await using runtime = await standInRuntime("stop");
    assert.equal(await runtime.control.request(kill.method, kill.params), "answer to request 2");
    assert.deepEqual(runtime.received, [kill, kill]);
  });

  it("is not sent a third time if it is not idempotent and the runtime after the stop crashes", async () => {
    await using runtime = await standInRuntime("stop", "crash");
    await assert.rejects(runtime.control.request(kill.method, kill.params), unavailable);
    assert.deepEqual(runtime.received, [kill, kill]);
  });

  for (const reaction of ["crash", "stop"] as const) {
    it(`is given up once it has been sent again five times, each time into a ${reaction}`, async () => {
      await using runtime = await standInRuntime(...Array<Reaction>(10).fill(reaction));
      await assert.rejects(runtime.control.request(lookUp.method, lookUp.params), unavailable);
      assert.equal(runtime.received.length, 6);
    });
  }

  it("is not sent again once it has been refused", async () => {
    await using runtime = await standInRuntime("crash", "refuse");
    await assert.rejects(runtime.control.request(lookUp.method, lookUp.params), /Refused/);
    assert.equal(runtime.received.length, 2);
  });

  it("is not sent again if its caller no longer wants it", async () => {
    await using runtime = await standInRuntime("crash");
    const isStillWanted = () => runtime.received.length === 0;
    const request = runtime.control.request(lookUp.method, lookUp.params, { isStillWanted });
    await assert.rejects(request, { code: "RUNTIME_STOPPED" });
    assert.deepEqual(runtime.received, [lookUp]);
  });
});
