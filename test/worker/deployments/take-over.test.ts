import assert from "node:assert/strict";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import type { Troupe } from "troupe";
import { WebSocket } from "ws";
import { Project, REPOSITORY } from "../../support/project";

const HTTP = `import { createServer } from "node:http"; const say = (text) => (req, res) => res.end(text);`;

describe("which server a deployment takes over", () => {
  let project: Project;
  let troupe: Troupe;
  /** No deployed server could open this port. */
  const occupied = createServer();
  let taken: number;
  before(async () => {
    project = new Project({ "troupe.json": '{ "http": { "port": 0 } }' });
    symlinkSync(join(REPOSITORY, "node_modules"), project.path("node_modules"), "junction");
    troupe = await project.connect();
    await once(occupied.listen(0), "listening");
    taken = (occupied.address() as AddressInfo).port;
  });
  after(async () => {
    occupied.close();
    await project[Symbol.asyncDispose]();
  });

  /** Every version has the same name, so that each replaces the one before. */
  async function deploy(source: string, file = "server.mjs") {
    project.write({ [file]: source });
    return troupe.deployments.url(await troupe.deployments.deploy(file, { name: "app", gracefulShutdownTimeoutS: 5 }));
  }
  const textAt = async (url: string) => (await fetch(url)).text();
  async function freePort() {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address() as AddressInfo;
    await once(server.close(), "close");
    return port;
  }

  it("is the exported one, while one that listens before it opens its port", async () => {
    const side = await freePort();
    const url = await deploy(`${HTTP} import Koa from "koa";
      new Koa().use((ctx) => { ctx.body = "side" }).listen(${side}, "127.0.0.1");
      const app = new Koa().use((ctx) => { ctx.body = "main" });
      app.listen(${taken});
      export default app;`);
    assert.deepEqual([await textAt(url), await textAt(`http://127.0.0.1:${side}`)], ["main", "side"]);
  });

  it("is the first to listen where nothing is exported, also behind a check for the main module", async () => {
    const url = await deploy(`${HTTP} import { pathToFileURL } from "node:url";
      if (import.meta.url === pathToFileURL(process.argv[1]).href) setTimeout(() => {
        const second = createServer(say("second"));
        createServer(async (req, res) => res.end(await (await fetch("http://127.0.0.1:" + second.address().port)).text())).listen(${taken});
        second.listen(0, "127.0.0.1");
      }, 100);`);
    assert.equal(await textAt(url), "second");
  });

  it("is none where a handler is exported, whose file may call a server of its own as it loads", async () => {
    const side = await freePort();
    const url = await deploy(`${HTTP}
      await new Promise((resolve) => createServer(say("own")).listen(${side}, "127.0.0.1", resolve));
      const text = await (await fetch("http://127.0.0.1:${side}")).text();
      export default (request, unused, alsoUnused) => text + " " + request.method;`);
    assert.equal(await textAt(url), "own GET");
  });

  it("keeps no port for a server that its file has called as it loaded, and tells another of its listening once", async () => {
    const [own, side] = [await freePort(), await freePort()];
    const url = await deploy(`${HTTP} let times = 0;
      createServer((req, res) => res.end(String(times))).listen(${own}, "127.0.0.1");
      createServer().on("listening", () => times++).listen(${side}, "127.0.0.1");
      await fetch("http://127.0.0.1:${own}");`);
    assert.equal(await textAt(url), "1");
    await assert.rejects(fetch(`http://127.0.0.1:${own}`), /fetch failed/);
  });

  it("is the server around an exported app, with its WebSockets, however late that listens", async () => {
    const url = await deploy(
      `const app = require("express")();
      const { WebSocketServer } = require("ws");
      let isReady = false;
      app.get("/", (req, res) => res.send("ready: " + isReady));
      setTimeout(() => {
        isReady = true;
        new WebSocketServer({ server: app.listen(${taken}) }).on("connection", (socket) => socket.send("hello"));
      }, 300);
      module.exports = { app, helper() {} };`,
      "server.cjs",
    );
    assert.equal(await textAt(url), "ready: true");
    const socket = new WebSocket(url);
    assert.equal(String((await once(socket, "message"))[0]), "hello");
    await once((socket.close(), socket), "close");
  });

  it("is the one that serves an exported Hono app", async () => {
    const url = await deploy(`import { Hono } from "hono"; import { serve } from "@hono/node-server";
      const app = new Hono().get("/", (c) => c.text(c.env.incoming.httpVersion));
      serve({ fetch: app.fetch, port: ${taken} });
      export default app;`);
    assert.equal(await textAt(url), "1.1");
  });

  it("leaves no port open where the file has asked for any", async () => {
    const url = await deploy(`${HTTP}
      const server = createServer((req, res) => res.end(String(server.address().port))).listen(0, "127.0.0.1");
      await new Promise((resolve) => server.once("listening", resolve));
      export default server;`);
    await assert.rejects(fetch(`http://127.0.0.1:${await textAt(url)}`), /fetch failed/);
  });

  it("fails only the request whose handler throws, and tells where", async () => {
    const url = await deploy(
      `${HTTP}\nexport default createServer((req, res) => res.end(String(process.pid) + (req.url === "/bad" ? missing : "")));`,
    );
    const pid = await textAt(url);
    const response = await fetch(`${url}/bad`);
    assert.deepEqual([response.status, await response.text()], [500, "missing is not defined\n"]);
    assert.equal(await textAt(url), pid);
    const { deployments } = await troupe.deployments.status("app");
    assert.equal(deployments[0]!.failedRequests[0]!.location?.line, 2);
  });

  it("refuses what cannot be served, and leaves the running version alone", async () => {
    const url = await deploy(`${HTTP} export default createServer(say("good"));`);
    const cases: [string, RegExp][] = [
      [`import { Router } from "express"; export default Router();`, /is a router.*Deploy the app that uses it/],
      [`import { createServer } from "node:https"; createServer().listen(${taken});`, /no HTTPS.*"http\.tls"/],
      [
        `import { WebSocketServer } from "ws"; export default new WebSocketServer({ noServer: true });`,
        /no server of its own/,
      ],
      [
        `import express from "express"; export const app = express();`,
        /no default export.*server\.mjs:app.*called listen\(\)/,
      ],
      [`import cluster from "node:cluster"; cluster.fork();`, /set numReplicas instead/],
      [`export default Promise.reject(new Error("no database"));`, /threw.*no database/],
      [`Promise.reject(new Error("refused")).catch(() => console.error("No database"));`, /log:\nNo database/],
      [
        `import express from "express"; const app = express(); export default app;
        Promise.reject(new Error("no database")).then(() => app.listen(3000)).catch(console.error);`,
        /has not come to its listen\(\)[^]*no database/,
      ],
      [`export default 7;`, /cannot be deployed\. Export a server/],
    ];
    for (const [source, message] of cases) await assert.rejects(deploy(source), message);
    const { status } = await troupe.deployments.status("app");
    assert.deepEqual([status, await textAt(url)], ["RUNNING", "good"]);
  });

  it("says at a deploy why a healthy deployment may not answer as expected", async () => {
    project.write({
      "model.mjs": "export class Model { embed() {} }\nexport class Field { fetch = () => 1 }",
      "bare.mjs": "export default (req, res) => res.end();",
      "failed.mjs": `import express from "express"; const app = express();
        Promise.reject(new Error("no database")).then(() => process.env.LAMBDA || app.listen(3000)).catch(console.error);
        export default app;`,
      "plugin.mjs": "export default async function (fastify, options) {}",
      "two.mjs": `${HTTP} createServer(say("a")).listen(3000); createServer(say("b")).listen(${await freePort()}, "127.0.0.1");`,
      "chat.mjs": `import { Server } from "socket.io"; new Server(${taken});`,
    });
    const notesOf = async (...args: string[]) => (await project.cli("deploy", ...args)).stderr;
    assert.match(await notesOf("model.mjs:Model"), /"Model" has no fetch method, so it answers only handles/);
    assert.doesNotMatch(await notesOf("model.mjs:Field"), /only handles/);
    assert.match(await notesOf("bare.mjs"), /export createServer\(handler\)/);
    assert.match(await notesOf("plugin.mjs"), /If it is a Fastify plugin/);
    assert.match(await notesOf("failed.mjs"), /has not come to its listen\(\)/);
    assert.match(
      await notesOf("two.mjs"),
      /listens by itself, on port \d+, where a second replica or an update cannot/,
    );
    project.write({ "two.mjs": `${project.read("two.mjs")} console.log("edited");` });
    assert.match(await notesOf("two.mjs"), /Replicas cannot share a port/);
    assert.match(await notesOf("chat.mjs", "--replicas", "2"), /socket\.io on several replicas\. Set sticky/);
  });
});
