import assert from "node:assert/strict";
import { once } from "node:events";
import type { ClientOptions } from "ws";
import { deferred } from "../../../runtime/base/deferred";
import type { OutgoingMessage } from "../../../runtime/server/sockets/socket-connection";
import { UnreadLimit } from "../../../runtime/server/sockets/unread-limit";
import { TestClock } from "../../support/clock";
import { SocketClient } from "../../support/socket-client";
import { until } from "../../support/wait";
import { type TestDoor, useDoor } from "../deployments/front-door/test-door";

const MIB = 2 ** 20;
const PING_MS = 20_000;
const HANDSHAKE = [
  "GET /app HTTP/1.1",
  "host: a",
  "connection: upgrade",
  "upgrade: websocket",
  "sec-websocket-version: 13",
  "sec-websocket-key: dGhlIHNhbXBsZSBub25jZQ==",
  "\r\n",
].join("\r\n");

describe("the front door's end of an actor's socket", () => {
  let door: TestDoor;
  let ends: ReturnType<TestDoor["handOverSockets"]>;
  const clients: SocketClient[] = [];
  afterEach(() => clients.splice(0).forEach(({ socket }) => socket.terminate()));
  useDoor((opened) => {
    door = opened;
    ends = door.handOverSockets();
  });

  const url = () => `http://127.0.0.1:${door.port}/app`;
  async function open(options?: ClientOptions & { protocols?: string[] }) {
    const client = await SocketClient.open(url(), options);
    clients.push(client);
    return { client, ...ends.at(-1)! };
  }

  it("frames a message of any size once, for all sockets, and closes after it", async () => {
    const pair = [await open(), await open()];
    const sizes = [0, 125, 126, 65_535, 65_536, 262_134, 262_135, 524_268, 600_000];
    const messages = [...sizes.map((size) => Buffer.alloc(size, size % 251)), "", "é".repeat(300_001)];
    for (const message of messages) {
      const outgoing: OutgoingMessage = { message };
      for (const { connection } of pair) connection.send(outgoing);
      assert.ok(outgoing.frame);
    }
    for (const { client, connection } of pair) {
      connection.close(1000, "Done.");
      connection.send({ message: "too late" });
      assert.deepEqual(await client.closed, [1000, "Done."]);
      assert.deepEqual(client.messages, messages);
    }
  });

  it("passes on the handler's headers and subprotocol, and the bytes that came early", async () => {
    ends = door.handOverSockets({}, ["set-cookie", "a=1", "set-cookie", "b=2", "sec-websocket-protocol", "v2"]);
    const { client } = await open({ protocols: ["v1", "v2"] });
    assert.deepEqual([client.socket.protocol, client.headers["set-cookie"]], ["v2", ["a=1", "b=2"]]);

    door.client("").socket.write(`${HANDSHAKE}\x81\x82\0\0\0\0hi`, "latin1");
    assert.equal(await until(() => ends[1]?.messages[0]), "hi");
  });

  it("answers a malformed handshake with 400, and one whose actor is late with 408", async () => {
    assert.match(await door.client(HANDSHAKE.replace("ZQ==", "")).closed, /^HTTP\/1.1 400 .*Sec-WebSocket-Key/s);
    await door.open({ requestTimeoutS: 0.05 });
    door.actors.untilReady = (_, signal) => once(signal, "abort").then(() => signal.throwIfAborted());
    assert.match(await SocketClient.refusal(url()), /^408/);
    assert.equal(ends.length, 0);
  });

  it("tells both sides the same code and reason, whatever it was given", async () => {
    const cases = [
      [4999, "é".repeat(100), 4999, "é".repeat(61)],
      [1006, "", 1011, ""],
      [3000.5, "odd", 1011, "odd"],
    ] as const;
    for (const [code, reason, ...expected] of cases) {
      const { client, connection, closes } = await open();
      connection.pause();
      connection.close(code, reason);
      connection.close(1000, "again");
      assert.deepEqual(await client.closed, expected);
      assert.deepEqual(closes, [expected]);
    }
  });

  it("closes with a reason for a message that is too large, or is no UTF-8", async () => {
    const large = await open();
    large.client.socket.send(Buffer.alloc(MIB));
    large.client.socket.send(Buffer.alloc(MIB + 1));
    const tooLarge = [1009, "A message is larger than 1 MiB, which is the limit (maxMessageMb)."];
    assert.deepEqual([await large.client.closed, large.closes, large.messages.length], [tooLarge, [tooLarge], 1]);

    const garbled = await open();
    garbled.client.socket.send(Buffer.from([0xff]), { binary: false });
    assert.deepEqual(await garbled.client.closed, [1007, "The client has sent a frame that is not valid."]);
  });

  it("closes a client that does not read, and not one that is sent as much and reads it", async () => {
    const stalled = await open();
    const healthy = await open();
    stalled.client.socket.pause();
    const outgoing = { message: Buffer.alloc(MIB) };
    for (let index = 0; index < 40; index++) [stalled, healthy].forEach(({ connection }) => connection.send(outgoing));
    await healthy.client.take(40);
    await door.clock.advance(7000);

    const tooSlow = [1008, "The client has left more than 8 MiB unread, which is the limit (maxUnreadMb)."];
    assert.deepEqual([stalled.closes, healthy.closes], [[tooSlow], []]);
    stalled.client.socket.resume();
    assert.deepEqual(await stalled.client.closed, tooSlow);
  });

  it("cuts off a client that answers no pings, but neither a quiet one nor one that it has paused", async () => {
    const dead = await open({ autoPong: false });
    const quiet = await open();
    const paused = await open();
    paused.connection.pause();
    paused.client.socket.send("held back");
    for (let round = 0; round < 6; round++) {
      const pinged = once(quiet.client.socket, "ping");
      await door.clock.advance(PING_MS);
      await pinged;
      // The answer to the client's own ping shows that its pong has been read.
      quiet.client.socket.ping();
      await once(quiet.client.socket, "pong");
    }
    assert.equal((await dead.client.closed)[0], 1006);
    assert.deepEqual(dead.closes, [[1006, "The client has stopped answering pings."]]);
    assert.deepEqual([quiet.closes, paused.closes, paused.messages], [[], [], []]);
    paused.connection.resume();
    await until(() => paused.messages.length === 1);
  });

  it("keeps a socket while its application has its route, and no longer", async () => {
    const { client, connection } = await open();
    door.mount({ route: "/app" }, { route: "/other" });
    door.door.beginDrain();
    assert.equal(await door.door.countUnanswered(0), 0);
    connection.send({ message: "still here" });
    assert.deepEqual(await client.take(), ["still here"]);

    const ready = deferred();
    door.actors.untilReady = () => {
      door.mount({ route: "/app", application: "successor" });
      return ready.promise;
    };
    const late = open();
    assert.equal((await client.closed)[0], 1001);
    ready.resolve();
    assert.equal((await (await late).client.closed)[0], 1001);
  });
});

describe("the limit on what a client leaves unread", () => {
  /** The backlog has each of the sizes for a second, under a limit of 10. */
  async function isTooSlow(...sizes: number[]) {
    const clock = new TestClock();
    const backlog = { bytes: 0 };
    let isExceeded = false;
    const limit = new UnreadLimit(10, backlog, clock, () => (isExceeded = true));
    for (const size of sizes) {
      backlog.bytes = size;
      limit.noteGrowth();
      await clock.advance(1000);
    }
    return isExceeded;
  }

  it("lets a client catch up, however slowly", async () => {
    assert.equal(await isTooSlow(11, 160, 150, 150, 150, 149, 149, 149, 148, 10, 10, 10, 10, 10, 10), false);
  });

  it("is passed by a backlog that stands still, keeps growing or is far too large", async () => {
    assert.equal(await isTooSlow(11, 11, 11, 11, 11), true);
    assert.equal(await isTooSlow(11, 12, 13, 14, 15), true);
    assert.equal(await isTooSlow(161), true);
  });
});
