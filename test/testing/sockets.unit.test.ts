import assert from "node:assert/strict";
import { deferred } from "../../runtime/base/deferred";
import { type ActorSocket, currentActor, exitActor } from "../../runtime/sdk";
import { upgrade } from "../../runtime/sdk/deployments/serve";
import { testActor } from "../../runtime/testing/test-actor";
import { silenceLogs } from "./quiet";

type Guest = ActorSocket<{ user: string }>;

class Room {
  state = { count: 0 };
  onSocketOpen(socket: Guest) {
    if (!socket.data.user) throw new Error("no user");
    socket.send("welcome");
  }
  async onSocketMessage(socket: Guest, text: string) {
    if (text === "throw") throw new RangeError(text);
    if (text === "kick") return socket.close(4000, "kicked");
    if (text === "exit") exitActor();
    currentActor().broadcast(`${++this.state.count} ${socket.data.user}: ${text}`);
    if (text === "hang") await deferred().promise;
  }
  onSocketClose(socket: Guest, code: number) {
    currentActor().broadcast(`${socket.data.user} left with ${code}`);
  }
}

describe("a test actor's sockets", () => {
  silenceLogs();

  for (const options of [{}, { key: "lobby" }]) {
    it(`outlast a restart and a crash of ${options.key ? "a member" : "an actor"}`, async () => {
      const { openSocket, restart, crash } = testActor(Room, options);
      const ada = openSocket({ data: { user: "ada" } });
      const bob = await openSocket({ data: { user: "bob" } });
      await ada.send("hi");
      await restart();
      const lost = ada.send("hang");
      const queued = bob.send("still here");
      await crash();
      await assert.rejects(lost, { code: "ACTOR_UNAVAILABLE" });
      await queued;
      await bob.close();
      assert.deepEqual(ada.messages, ["welcome", "1 ada: hi", "2 bob: still here", "bob left with 1000"]);
      assert.deepEqual([await ada.next(), await ada.next()], ["welcome", "1 ada: hi"]);
      await ada.send("exit").catch(() => {});
      await ada.next().then(() => ada.next());
      await assert.rejects(ada.next(), /closed with 1001/);
    });
  }

  it("show what a hook throws, and why they were closed", async () => {
    const { openSocket, errors } = testActor(Room, { durable: false });
    const nobody = openSocket({ data: {} });
    await assert.rejects(nobody, /no user/);
    assert.equal(nobody.closed?.code, 1011);
    const ada = await openSocket({ data: { user: "ada" } });
    await assert.rejects(ada.send("throw"), RangeError);
    assert.equal(errors.length, 2);
    await ada.next();
    await assert.rejects(ada.next({ timeoutS: 0.001 }), /No message came/);
    await ada.send("kick");
    assert.deepEqual(ada.closed, { code: 4000, reason: "kicked" });
    await assert.rejects(ada.send("more"), { code: "CLOSED" });

    const bob = openSocket({ data: { user: "bob" } });
    await bob.send(new Uint8Array(2 ** 20 + 1));
    assert.equal(bob.closed?.code, 1009);
    await assert.rejects(testActor(class Deaf {}).openSocket(), /takes no sockets/);
  });

  it("can come from a handler's upgrade()", async () => {
    const { actor, openSocket } = testActor(Room, { key: "lobby" });
    const handle = (origin: string) => {
      const request = new Request("http://localhost/", { headers: { upgrade: "websocket", origin } });
      return upgrade(request, actor, { data: { user: "ada" } });
    };
    const ada = await openSocket(handle("http://localhost"));
    await ada.send("hi");
    assert.deepEqual(ada.messages, ["welcome", "1 ada: hi"]);
    assert.throws(() => openSocket(handle("http://other.test")), /403/);
  });
});
