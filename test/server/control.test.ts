import assert from "node:assert/strict";
import { once } from "node:events";
import { statSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { WebSocketServer } from "ws";
import { openControl, withToken } from "../support/control-client";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { until } from "../support/wait";

describe("the control connection", () => {
  let project: Project;
  before(async () => {
    project = new Project({ "counter.ts": COUNTER });
    await project.json("start");
  });
  after(() => project[Symbol.asyncDispose]());

  it("listens on loopback, and keeps its token where only the user can read it", () => {
    assert.match(project.runtime.url, /^ws:\/\/127\.0\.0\.1:\d+$/);
    assert.equal(statSync(project.path(".troupe")).mode & 0o077, 0);
    assert.equal(statSync(project.path(".troupe", "runtime.json")).mode & 0o077, 0);
    assert.equal(project.read(".troupe/.gitignore"), "*\n");
  });

  it("refuses a missing or wrong token", async () => {
    await assert.rejects(openControl(project, {}), /401/);
    await assert.rejects(openControl(project, { authorization: `Bearer ${"0".repeat(64)}` }), /401/);
    assert.equal((await fetch(project.runtime.url.replace("ws", "http"))).status, 401);
  });

  it("refuses a web page and a foreign host name, even with the token", async () => {
    await assert.rejects(openControl(project, { ...withToken(project), origin: "http://127.0.0.1" }), /403/);
    await assert.rejects(openControl(project, { ...withToken(project), host: "rebound.example" }), /403/);
  });

  it("shakes hands first, and then pushes each change", async () => {
    using client = await openControl(project);
    assert.match((await client.ask("status.get")).error.message, /must be "hello"/);
    assert.equal((await client.ask("hello", { protocol: 1, role: "program" })).result.version, project.runtime.version);
    await client.ask("status.subscribe");
    await project.json("actor", "register", "counter.ts:Counter", "--name", "pushed");
    await until(() => client.messages.some(({ status }) => status?.actors[0]?.state === "ALIVE"));
  });

  it("outlives malformed requests", async () => {
    using client = await openControl(project);
    await client.ask("hello", { protocol: 1, role: "program" });
    assert.match((await client.ask("constructor")).error.message, /no request "constructor"/);
    assert.match((await client.ask("actors.get", { name: 5 })).error.message, /"name" must be a string/);
    client.socket.send("not JSON");
    assert.equal((await once(client.socket, "close"))[0], 1007);
    assert.ok(isFinite((await project.json("status")).runtime.pid));
  });

  it("tells a client that it cannot talk to a runtime of another protocol", async () => {
    await using other = new Project();
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    await once(server, "listening");
    const greeting = { pid: 1, version: "9.0.0", protocol: 99, stateFolder: other.path(".troupe") };
    server.on("connection", (socket) => {
      socket.on("message", (data) => {
        const { id, method } = JSON.parse(String(data));
        if (method === "hello") socket.send(JSON.stringify({ id, result: greeting }));
        else socket.terminate();
      });
    });
    other.write({
      ".troupe/runtime.json": JSON.stringify({
        url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`,
        token: "t",
      }),
    });
    const { code, message } = await other.error("actor", "list").finally(() => server.close());
    assert.equal(code, "VERSION_MISMATCH");
    assert.match(message, /9\.0\.0.*troupe stop/);
  });

  it("gives a copy of a project a runtime of its own", async () => {
    await using copy = new Project({ ".troupe/runtime.json": project.read(".troupe/runtime.json") });
    assert.notEqual((await copy.json("start")).runtime.pid, project.runtime.pid);
  });
});
