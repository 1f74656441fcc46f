import assert from "node:assert/strict";
import { connect } from "node:net";
import { deferred } from "../../../../runtime/base/deferred";
import { until } from "../../../support/wait";
import { fetchHandler, never, type Replica, statusOf, type TestDoor, useDoor } from "./test-door";

const GET = "GET /app HTTP/1.1\r\nhost: a\r\n\r\n";
const UPGRADE = "GET /app HTTP/1.1\r\nhost: a\r\nconnection: keep-alive, Upgrade\r\nupgrade: websocket\r\n\r\n";
const SWITCH = [101, ["Upgrade", "websocket", "Connection", "Upgrade", "X-Accept", "1"], null];
const post = (length: number) => `POST /app HTTP/1.1\r\nhost: a\r\ncontent-length: ${length}\r\n\r\nab`;

const echoTunnel: Replica = async function* (_, call) {
  yield SWITCH;
  for (let chunk = await call.read(); chunk; chunk = await call.read()) yield chunk;
  yield Buffer.from("bye");
};
const quiet = (head: unknown): Replica =>
  async function* () {
    yield head;
    await never;
  };
const endless = (head: unknown): Replica =>
  async function* () {
    yield head;
    for (;;) yield Buffer.alloc(65536);
  };

describe("a client's connection to the front door", () => {
  let door: TestDoor;
  useDoor((opened) => (door = opened));

  describe("that asks for an upgrade", () => {
    it("becomes a tunnel, from its first bytes to its orderly end", async () => {
      door.replica = echoTunnel;
      const client = door.client(`${UPGRADE}early,`);
      await client.until(/early,$/);
      client.socket.end("late,");
      const head =
        "HTTP/1.1 101 Switching Protocols\r\nX-Accept: 1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n";
      assert.equal(await client.closed, `${head}early,late,bye`);
      assert.equal(door.requests[0]![3], "upgrade");
      assert.ok(door.calls[0]!.opensConnection);
    });

    it("may have carried a request before", async () => {
      const client = door.client(GET);
      await client.until(/ok$/);
      door.replica = echoTunnel;
      client.socket.write(`${UPGRADE}hello`);
      await client.until(/okHTTP\/1.1 101 .*hello$/s);
    });

    it("is cut when the replica fails, and cancels the call when the client leaves", async () => {
      door.replica = async function* (_, call) {
        yield SWITCH;
        await call.read();
        throw new Error("gone");
      };
      await door.client(`${UPGRADE}x`).closed;

      door.replica = () => never;
      const { socket } = door.client(`${UPGRADE}unread`);
      await until(() => door.calls.length === 2);
      socket.destroy();
      await until(() => door.calls[1]!.isSettled);
    });

    it("closes after any other response, which a fetch handler cannot make a plain 200", async () => {
      door.replica = fetchHandler(({ headers }) => new Response(headers.get("upgrade"), { status: 401 }));
      assert.match(await door.client(UPGRADE).closed, /^HTTP\/1.1 401 .*Connection: close.*websocket$/s);
      door.replica = fetchHandler(() => "a page");
      assert.match(await door.client(UPGRADE).closed, /^HTTP\/1.1 400 .*takes no WebSockets/s);
    });

    it("stays HTTP for h2c, for a request with a body, and behind another request", async () => {
      door.replica = fetchHandler(async (request) => `[${request.headers.get("upgrade")} ${await request.text()}]`);
      const client = door.client(UPGRADE.replace("websocket", "h2c"));
      await client.until(/\[null \]$/);
      client.socket.write(`${UPGRADE.replace("GET", "POST").replace("\r\n", "\r\ncontent-length: 2\r\n")}hi`);
      await client.until(/\[null hi\]$/);
      client.socket.write(GET + UPGRADE);
      await client.until(/hi\].*\[null \].*\[null \]$/s);
    });

    it("outlasts a move, and holds up no stop", async () => {
      door.replica = echoTunnel;
      const client = door.client(`${UPGRADE}before`);
      await client.until(/before$/);
      await door.open({ host: "127.0.0.1" });
      await door.door.close(2 ** 30);
      assert.equal(await door.door.countUnanswered(2 ** 30), 0);
      client.socket.write("after");
      await client.until(/after$/);
    });
  });

  it("has its pipelined requests answered one at a time, and in order", async () => {
    door.replica = ([, url]) => [200, [], `<${url.split("?")[1]}>`];
    const padding = `x: ${"x".repeat(2000)}\r\n`;
    const numbers = Array.from({ length: 200 }, (_, index) => `<${index}>`);
    const client = door.client(
      numbers.map((_, index) => `GET /app?${index} HTTP/1.1\r\nhost: a\r\n${padding}\r\n`).join(""),
    );
    await client.until(/<199>$/);
    assert.deepEqual(client.received.match(/<\d+>/g), numbers);
  });

  it("leaves nothing behind when it closes with requests in its pipeline", async () => {
    door.replica = quiet([200, [], "first"]);
    const client = door.client(GET.repeat(120));
    await client.until(/first/);
    client.socket.destroy();
    await until(() => door.calls[0]!.isSettled);
    assert.equal(door.calls.length, 1);
  });

  it("is noticed to have broken while its upload waits for the handler", async () => {
    door.replica = () => never;
    const { socket } = door.client(post(2 ** 30) + "x".repeat(2 ** 20));
    await until(() => door.calls[0]);
    socket.resetAndDestroy();
    await door.idleUntil(() => door.calls[0]!.isSettled);
  });

  it("is closed if its first request never comes", async () => {
    for (const { socket } of [door.client(""), door.client("GET /ap")]) await door.idleUntil(() => socket.closed);
  });

  it("gets 408 if a body stops coming", async () => {
    door.replica = fetchHandler((request) => request.text());
    for (const length of [10, 1_000_000]) {
      const client = door.client(post(length).replace("\r\n", "\r\nexpect: 100-continue\r\n"));
      await client.until(/100 Continue/);
      await door.idleUntil(() => client.socket.closed);
      assert.match(client.received, /HTTP\/1.1 408/);
    }
    await until(() => door.calls.every(({ isSettled }) => isSettled));
    await door.open({ requestTimeoutS: 0.01 });
    for (const length of [10, 1_000_000]) assert.equal(statusOf(await door.client(post(length)).closed), 408);
  });

  it("is cut off if it stops reading a response, a stream or a tunnel", async () => {
    const cases: [string, Replica][] = [
      [GET, () => [200, [], Buffer.alloc(2 ** 25)]],
      [GET, endless([200, [], null])],
      [UPGRADE, endless(SWITCH)],
    ];
    for (const [index, [request, replica]] of cases.entries()) {
      door.replica = replica;
      door.client(request).socket.pause();
      await until(() => door.calls[index]);
      await door.idleUntil(async () => door.calls[index]!.isSettled && (await door.door.countUnanswered(0)) === 0);
    }
  });

  it("is cut off if it has ended its side of a tunnel, and nothing more is sent", async () => {
    door.replica = quiet(SWITCH);
    const client = door.client(UPGRADE, connect({ port: door.port, host: "127.0.0.1", allowHalfOpen: true }));
    await client.until(/101/);
    client.socket.end();
    await door.idleUntil(() => door.calls[0]!.isSettled);
  });

  it("is never cut off for a quiet stream or tunnel, or for a slow handler", async () => {
    door.replica = quiet([200, [], "open"]);
    await door.client(GET).until(/open/);
    door.replica = quiet(SWITCH);
    await door.client(UPGRADE).until(/101/);
    door.replica = () => never;
    door.client(post(1_000_000));
    await until(() => door.calls.length === 3);
    await door.clock.advance(200_000);
    door.replica = () => [200, [], "ok"];
    await door.send("GET /app");
    assert.deepEqual(
      door.calls.map(({ isSettled }) => isSettled),
      [false, false, false, true],
    );
  });

  it("is served during a drain, and then closed", async () => {
    await door.open({ healthPath: "/up" });
    assert.equal(statusOf(await door.send("GET /up")), 200);
    const answer = deferred<unknown>();
    door.replica = () => answer.promise;
    const early = door.client(GET);
    await until(() => door.calls.length === 1);
    door.door.beginDrain();
    assert.equal(statusOf(await door.send("GET /up")), 503);
    const late = door.client(GET);
    await until(() => door.calls.length === 2);

    const closing = door.door.close(2 ** 30);
    answer.resolve([200, [], "ok"]);
    for (const { closed } of [early, late]) assert.match(await closed, /^HTTP\/1.1 200 .*Connection: close.*ok$/s);
    await closing;
  });
});
