import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Troupe } from "troupe";
import { Project, REPOSITORY } from "../../support/project";
import { SocketClient } from "../../support/socket-client";
import { until, untilTolerant } from "../../support/wait";

const ROOM = `import { appendFileSync } from "node:fs";
import { currentActor } from "troupe";
export class Room {
  state = { count: 0 };
  constructor(private key = "") { if (key === "broken") throw new Error("No such room"); }
  onSocketMessage(socket, message) {
    const { storage, broadcast } = currentActor();
    if (typeof message !== "string") return socket.send(message);
    if (message === "who") return socket.send(socket.data.user + " v1");
    if (message === "throw") throw new Error("Bad message");
    if (message === "leave") return socket.close(4000, "As you wish.");
    if (message === "fail") return void Promise.reject(new Error("Nobody catches this."));
    if (message === "exit") process.exit(1);
    const entry = this.state.count++ + " " + message;
    storage.set(this.state.count, entry);
    broadcast(entry);
  }
  onSocketClose(socket, code, reason) { appendFileSync("closed-" + socket.data.user, code + " " + reason); }
  onStop() { appendFileSync("stopped-" + this.key, "x"); }
  history() { return currentActor().storage.list().map(({ value }) => value); }
  pid() { return process.pid; }
}
export class Deaf { ping() {} }`;

/** Making a listener has `@hono/node-server` replace the global `Response`. */
const APP = `import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { connect } from "troupe";
import { upgrade } from "troupe/serve";
const app = new Hono();
getRequestListener(app.fetch);
app.use(cors({ origin: "https://friend.example" }));
app.use(async (c, next) => {
  await next();
  c.header("x-version", "1");
  if (c.req.query("user") === "banned") c.res = c.text("Banned.", 401);
});
app.get("/room/:key", async (c) => {
  const rooms = (await connect()).actors.family("room.ts:Room", { durable: true, sleepAfterS: 0.2, maxRestarts: -1 });
  const options = { data: { user: c.req.query("user") }, allowedOrigins: ["https://friend.example"] };
  return upgrade(c.req.raw, rooms.get(c.req.param("key")), options);
});
app.get("/actor/:name", async (c) => upgrade(c.req.raw, await (await connect()).actors.get(c.req.param("name")), { data: { user: "solo" } }));
app.get("/forged", () => new Response(null, { status: 204, headers: { "x-troupe-socket": "guess" } }));
export default app;`;

const EXPRESS = `import express from "express";
import { connect } from "troupe";
import { upgrade } from "troupe/serve";
export default express().get("/", async (req, res) => {
  const room = (await connect()).actors.family("room.ts:Room", { durable: true }).get("express");
  const answer = upgrade(req, room, { data: { user: "eve" } });
  res.writeHead(answer.status, [...answer.headers].flat()).end(await answer.text());
});`;

describe("sockets that a deployment hands to actors", () => {
  let project: Project;
  let troupe: Troupe;
  let url: string;
  before(async () => {
    project = new Project({
      "room.ts": ROOM,
      "app.ts": APP,
      "server.ts": EXPRESS,
      "troupe.json": '{ "http": { "port": 0 } }',
    });
    mkdirSync(project.path("node_modules"));
    for (const name of ["hono", "@hono", "express"]) {
      symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name), "junction");
    }
    troupe = await project.connect();
    url = await troupe.deployments.url(await troupe.deployments.deploy("app.ts", { maxConcurrentQueries: 1 }));
  });
  after(() => project[Symbol.asyncDispose]());

  const enter = (room: string, user = "ada") => SocketClient.open(`${url}/room/${room}?user=${user}`);
  const member = (key: string) => troupe.actors.family("room.ts:Room", { durable: true }).get(key);

  it("creates the family, and carries text in order and bytes, through Hono's middleware", async () => {
    const ada = await enter("a");
    const bob = await enter("a", "bob");
    assert.equal(await bob.ask("who"), "bob v1");
    assert.equal(ada.headers["x-version"], "1");
    assert.equal(ada.headers["x-troupe-socket"], undefined);

    const expected = Array.from({ length: 300 }, (_, index) => `${index} é${index}`);
    for (const index of expected.keys()) ada.socket.send(`é${index}`);
    assert.deepEqual(await ada.take(300), expected);
    assert.deepEqual(await bob.take(300), expected);
    const bytes = Buffer.alloc(700_000, Buffer.from([0, 255, 7]));
    assert.deepEqual(await ada.ask(bytes), bytes);
  });

  it("tells each side how the other has closed", async () => {
    (await enter("a", "leaver")).socket.close(4001, "Bye.");
    assert.equal(await project.untilWritten("closed-leaver"), "4001 Bye.");
    const asked = await enter("a", "asked");
    asked.socket.send("leave");
    assert.deepEqual(await asked.closed, [4000, "As you wish."]);
    (await enter("a", "large")).socket.send(Buffer.alloc(2 ** 20 + 1));
    assert.match(await project.untilWritten("closed-large"), /^1009 .*larger than 1 MiB/);
  });

  it("refuses what is not to be handed over", async () => {
    const plain = await fetch(`${url}/room/a`);
    assert.deepEqual([plain.status, plain.headers.get("upgrade")], [426, "websocket"]);
    assert.match(await SocketClient.refusal(`${url}/room/a`, { origin: "https://evil.example" }), /^403 .*allowedOr/);
    assert.equal(await SocketClient.refusal(`${url}/room/a?user=banned`), "401 Banned.");
    assert.match(await SocketClient.refusal(`${url}/forged`), /^400 .*upgrade\(request, actor\)/);
    for (const origin of ["https://friend.example", new URL(url).origin]) {
      await SocketClient.open(`${url}/room/a`, { origin });
    }
  });

  it("counts a handshake as a success, and an open socket as no load", async () => {
    const metrics = await until(async () => {
      const [{ metrics }] = (await troupe.deployments.status("app")).deployments as any;
      return metrics.requests >= 11 && metrics;
    });
    assert.deepEqual([metrics.errors, metrics.ongoing, metrics.connections], [0, 0, 0]);
  });

  it("keeps a socket through its member's sleep, a reload and a redeploy", async () => {
    const client = await enter("sleepy");
    await project.untilWritten("stopped-sleepy");
    assert.equal(await client.ask("who"), "ada v1");

    project.write({ "room.ts": ROOM.replace("v1", "v2"), "app.ts": APP.replace('"1"', '"2"') });
    await Promise.all([troupe.actors.reload("Room"), troupe.deployments.deploy("app.ts")]);
    assert.equal((await enter("sleepy")).headers["x-version"], "2");
    assert.equal(await client.ask("who"), "ada v2");
  });

  it("gives every client every stored message once, although the worker is killed under load", async () => {
    const clients = await Promise.all(["a", "b", "c"].map((user) => enter("busy", user)));
    for (const client of clients) await client.ask("who");
    const pid = await member("busy").pid!();
    const load = setInterval(() => clients.forEach(({ socket }) => socket.send("hello")), 1);
    try {
      await until(() => clients[0]!.messages.length > 100);
      process.kill(pid, "SIGKILL");
      await untilTolerant(async () => (await member("busy").pid!()) !== pid);
    } finally {
      clearInterval(load);
    }
    for (const { socket } of clients) socket.send("end");
    await until(() => clients.every(({ messages }) => messages.filter((text) => text.includes("end")).length === 3));
    const history = await member("busy").history!();
    for (const { messages } of clients) assert.deepEqual(messages, history);
  });

  it("loses only the message that fails its member or crashes its worker, and keeps the socket", async () => {
    for (const poison of ["fail", "exit"]) {
      const ada = await enter(poison);
      for (const message of ["before", poison, "after"]) ada.socket.send(message);
      assert.deepEqual(await ada.take(2), ["0 before", "1 after"]);
    }
  });

  it("closes the sockets of what is reset or killed, and then finds the family that is created anew", async () => {
    const reset = await enter("reset");
    const killed = await enter("killed");
    await reset.ask("who");
    await troupe.actors.reset(member("reset"));
    assert.match((await reset.closed)[1], /reset/);
    assert.equal(await killed.ask("who"), "ada v2");
    await troupe.actors.kill("Room");
    assert.equal((await killed.closed)[0], 1001);
    assert.equal(await (await enter("killed")).ask("who"), "ada v2");
  });

  it("hands a socket to a plain actor, but not to one with no socket hooks", async () => {
    await troupe.actors.spawn("room.ts:Room", { name: "solo", shared: true });
    await troupe.actors.spawn("room.ts:Deaf", { name: "deaf", shared: true });
    assert.equal(await (await SocketClient.open(`${url}/actor/solo`)).ask("who"), "solo v2");
    assert.match(await SocketClient.refusal(`${url}/actor/deaf`), /^500 .*takes no sockets/);
  });

  it("warns in the status of hooks that throw, and of a member that cannot start", async () => {
    const untilWarned = (text: RegExp) =>
      until(async () => (await troupe.status()).actors.some(({ warning }) => text.test(warning)));
    (await enter("a")).socket.send("throw");
    await untilWarned(/Room\(a\)\.onSocketMessage threw Error: Bad message \(room\.ts:/);
    await enter("broken");
    await untilWarned(/Member "broken" could not start: .*No such room/);
  });

  it("takes a socket from an Express route, and closes it when that application is deleted", async () => {
    const client = await SocketClient.open(await troupe.deployments.url(await troupe.deployments.deploy("server.ts")));
    assert.equal(await client.ask("who"), "eve v2");
    await troupe.deployments.delete("server");
    assert.equal((await client.closed)[0], 1001);
    assert.match(await project.untilWritten("closed-eve"), /^1001 The application was deleted/);
  });

  it("closes its sockets with 1012 when the runtime stops", async () => {
    const client = await enter("a", "last");
    await client.ask("who");
    const { stderr, code } = await project.cli("stop");
    assert.deepEqual([code, stderr], [0, ""]);
    assert.deepEqual(await client.closed, [1012, "The server is stopping."]);
    assert.equal(project.read("closed-last"), "1012 The server is stopping.");
  });
});
