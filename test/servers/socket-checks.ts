// What the apps answer over WebSockets and socket.io.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { on, once } from "node:events";
import { io, type Socket } from "socket.io-client";
import type { ClientOptions } from "ws";
import { range } from "../support/rows";
import { type Checks, CLIENT_ADDRESS, type Visitor } from "./visitor";

/** Opens a WebSocket to the app of `apps/ws/echo.mjs`, and takes its greeting. */
async function greeted(visitor: Visitor, protocols: string[] = [], options: ClientOptions = {}) {
  const socket = visitor.webSocket("/socket?room=7", protocols, { perMessageDeflate: false, ...options });
  const messages = on(socket, "message");
  const next = async (): Promise<[data: Buffer, isBinary: boolean]> => (await messages.next()).value;
  const greeting = JSON.parse(String((await next())[0]));
  return { socket, next, greeting, [Symbol.dispose]: () => socket.terminate() };
}

export const WEB_SOCKETS: Checks = {
  async "greets a WebSocket, and echoes text, bytes and pings"(visitor) {
    using client = await greeted(visitor);
    assert.deepEqual(client.greeting, { url: "/socket?room=7", address: CLIENT_ADDRESS });
    client.socket.send("héllo 👋");
    assert.deepEqual(await client.next(), [Buffer.from("héllo 👋"), false]);
    client.socket.send(Buffer.from([0, 255, 13, 10]));
    assert.deepEqual(await client.next(), [Buffer.from([0, 255, 13, 10]), true]);
    client.socket.ping("there?");
    assert.equal(String((await once(client.socket, "pong"))[0]), "there?");
  },

  async "echoes a large message, and many small ones in order"(visitor) {
    using client = await greeted(visitor);
    const large = randomBytes(5_000_000);
    client.socket.send(large);
    for (const index of range(0, 1000)) client.socket.send(String(index));
    assert.ok(large.equals((await client.next())[0]));
    for (const index of range(0, 1000)) assert.equal(String((await client.next())[0]), String(index));
  },

  async "agrees on a subprotocol and on permessage-deflate"(visitor) {
    using client = await greeted(visitor, ["chat.v1", "chat.v2"], { perMessageDeflate: true });
    assert.deepEqual([client.socket.protocol, client.socket.extensions], ["chat.v2", "permessage-deflate"]);
    const text = "again and ".repeat(50_000);
    client.socket.send(text);
    assert.equal(String((await client.next())[0]), text);
  },

  async "refuses an upgrade with its own response"(visitor) {
    const { status, headers, text } = await visitor.ask("GET /socket", {
      connection: "Upgrade",
      upgrade: "websocket",
      "sec-websocket-version": "13",
      "sec-websocket-key": randomBytes(16).toString("base64"),
      authorization: "wrong",
    });
    assert.deepEqual([status, headers["www-authenticate"], text], [401, "Bearer", "Who are you?"]);
  },

  async "passes close codes on in both directions"(visitor) {
    using dismissed = await greeted(visitor);
    dismissed.socket.send("close");
    assert.deepEqual(await once(dismissed.socket, "close"), [4001, Buffer.from("As you wish")]);
    using leaving = await greeted(visitor);
    leaving.socket.close(4002, "Goodbye");
    assert.deepEqual(await once(leaving.socket, "close"), [4002, Buffer.from("Goodbye")]);
    await visitor.untilNoted("socket closed: 4002 Goodbye");
  },

  async "shows either end when the other has gone without a word"(visitor) {
    using vanishing = await greeted(visitor);
    vanishing.socket.terminate();
    await visitor.untilNoted("socket closed: 1006");
    using dropped = await greeted(visitor);
    dropped.socket.send("terminate");
    assert.equal((await once(dropped.socket, "close"))[0], 1006);
  },
};

export const nextEvent = (socket: Socket, event: string) => new Promise<any>((resolve) => socket.once(event, resolve));

function chatClient(visitor: Visitor, options: object) {
  const socket = io(visitor.url, { forceNew: true, reconnection: false, ackTimeout: 30_000, ...options });
  return Object.assign(socket, { [Symbol.dispose]: () => void socket.disconnect() });
}

function chatBy(transport: string): Checks[string] {
  return async (visitor) => {
    using ada = chatClient(visitor, { transports: [transport] });
    using bob = chatClient(visitor, { transports: [transport] });
    for (const each of [ada, bob])
      assert.deepEqual(await each.emitWithAck("whoami"), { address: "127.0.0.1", transport });

    const value = { text: "héllo", bytes: randomBytes(200_000) };
    assert.deepEqual(await ada.emitWithAck("echo", value), value);
    ada.on("question", (question, answer) => answer(`${question} = 42`));
    assert.equal(await ada.emitWithAck("quiz"), "You said 6 × 7 = 42");
    ada.emit("say", "Hello, Bob");
    assert.equal(await nextEvent(bob, "said"), "Hello, Bob");
    ada.disconnect();
    await visitor.untilNoted("disconnected: client namespace disconnect");
  };
}

export const SOCKET_IO: Checks = {
  "acknowledges and broadcasts by polling": chatBy("polling"),
  "acknowledges and broadcasts by WebSocket": chatBy("websocket"),

  async "moves a client from polling to a WebSocket"(visitor) {
    using client = chatClient(visitor, {});
    await new Promise((resolve) => client.io.engine.once("upgrade", resolve));
    assert.equal((await client.emitWithAck("whoami")).transport, "websocket");
  },

  async "refuses a client in its middleware"(visitor) {
    using client = chatClient(visitor, { auth: { token: "wrong" } });
    assert.equal((await nextEvent(client, "connect_error")).message, "Who are you?");
  },

  async "serves its client's script beside the app's own pages"(visitor) {
    assert.equal((await visitor.ask("GET /")).text, "<h1>Chat</h1>");
    assert.match((await visitor.ask("GET /socket.io/socket.io.min.js")).text, /Socket\.IO v4/);
  },
};
