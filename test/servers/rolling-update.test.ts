import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { range } from "../support/rows";
import { until } from "../support/wait";
import { appsProject } from "./apps-project";
import { BusyApp, whoIsBehind } from "./busy-app";

const TRANSPORTS = [["polling"], ["websocket"], ["polling", "websocket"]];
const ADDRESSES = range(1, 7).map((last) => `127.0.0.${last}`);

describe("a rolling update of a server under load", () => {
  it("fails no request, closes WebSockets with 1012, and has socket.io's clients reconnect", async () => {
    await using project = appsProject();
    await using app = new BusyApp(await project.connect(), {
      numReplicas: 3,
      sticky: true,
      gracefulShutdownTimeoutS: 2,
    });
    await app.deploy();

    const sockets = await Promise.all(ADDRESSES.map((address) => app.webSocket(address)));
    for (const socket of sockets) assert.equal((await whoIsBehind(socket)).version, 1);
    const closeCodes = Promise.all(sockets.map(async (socket) => (await once(socket, "close"))[0]));
    const events = text(await app.open("/events"));
    const chats = await Promise.all(TRANSPORTS.map((transports) => app.chat(transports)));

    let isUpdating = true;
    const versions = new Set<number>();
    const keepAsking = async (ask: () => Promise<{ version: number }>) => {
      while (isUpdating) versions.add((await ask()).version);
    };
    const order = async () => {
      const answer = await app.post("/order", { item: "tea" });
      assert.deepEqual(answer.order, { item: "tea" });
      return answer;
    };
    const chatVersions = chats.map(() => new Set<number>());
    const keepChatting = async (index: number) => {
      while (isUpdating) {
        // socket.io gives up on an acknowledgement when its connection is lost, as it does when a server restarts alone.
        const who = await chats[index]!.timeout(1000)
          .emitWithAck("who")
          .catch(() => undefined);
        if (who) chatVersions[index]!.add(who.version);
        await order();
      }
    };
    const update = async () => {
      await until(() => versions.has(1) && chatVersions.every((seen) => seen.has(1)));
      project.write({ "busy/version.mjs": "export default 2;" });
      await app.deploy();
      await until(() => versions.has(2) && chatVersions.every((seen) => seen.has(2)));
    };
    await Promise.all(
      [
        ...range(0, 4).map(() => keepAsking(order)),
        ...ADDRESSES.map((address) => keepAsking(() => app.get("/order", address))),
        ...chats.map((_, index) => keepChatting(index)),
        update(),
      ].map((task) => task.finally(() => (isUpdating = false))),
    );

    assert.deepEqual(await closeCodes, Array(sockets.length).fill(1012));
    assert.match(await events, /^data: \{"version":1,/, "The event stream ends, and is not cut off.");
    const { status, restarts, message, metrics } = await app.status();
    assert.deepEqual([status, restarts, metrics.errors], ["HEALTHY", 0, 0]);
    assert.doesNotMatch(message, /killed|cut off/);
  });
});
