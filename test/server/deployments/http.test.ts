import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Troupe } from "troupe";
import { Project, REPOSITORY } from "../../support/project";
import { GATE } from "../../support/sources";
import { until } from "../../support/wait";

const APP = `import { createHash } from "node:crypto";
import { Hono } from "hono";
import { streamSSE } from "hono/streaming";
${GATE}
const app = new Hono();
app.get("/users/:id", (c) => c.json({ id: c.req.param("id"), secret: process.env.SECRET }));
app.get("/events", (c) => streamSSE(c, async (stream) => {
  stream.onAbort(() => writeFileSync("stream-aborted", ""));
  await stream.writeSSE({ data: "first" });
  await gate("never");
}));
app.get("/wait", (c) => new Promise((resolve) => {
  writeFileSync("waiting", "");
  c.req.raw.signal.addEventListener("abort", () => resolve(c.text(String(writeFileSync("aborted-" + c.req.query("as"), "")))));
}));
app.post("/hash", async (c) => {
  const hash = createHash("sha256");
  for await (const chunk of c.req.raw.body as any) { hash.update(chunk); writeFileSync("reading", ""); }
  return c.text(hash.digest("hex"));
});
app.post("/echo", (c) => new Response(c.req.raw.body));
app.post("/ignore", (c) => c.text("unread"));
app.get("/broken", () => new Response(new ReadableStream({
  async pull(controller) { controller.enqueue(new Uint8Array(1)); await new Promise((resolve) => setTimeout(resolve, 20)); controller.error(new Error("cut")); },
})));
app.get("/fail", () => { throw new Error("no"); });
export default app;`;

/** Making a listener has `@hono/node-server` replace the global `Response` with a light class of its own. */
const LIGHT_APP = `import { getRequestListener } from "@hono/node-server";
import { getConnInfo } from "@hono/node-server/conninfo";
import { Hono } from "hono";
const app = new Hono();
getRequestListener(app.fetch);
app.get("/peer", (c) => c.json(getConnInfo(c).remote));
app.get("/fetched", () => fetch("data:,fetched"));
app.get("/changed", () => { const response = new Response("x"); response.headers.set("x-later", "set"); return response; });
export default app;`;

describe("the front door, with a Hono app behind it", () => {
  let project: Project;
  let troupe: Troupe;
  let url: string;
  before(async () => {
    project = new Project({
      "app.ts": APP,
      "light.ts": LIGHT_APP,
      ".env": "SECRET=from-env",
      "troupe.json": '{ "http": { "port": 0, "metricsPath": "/-/metrics" } }',
    });
    mkdirSync(project.path("node_modules"));
    for (const name of ["hono", "@hono"]) {
      symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name), "junction");
    }
    troupe = await project.connect();
    url = await troupe.deployments.url(await troupe.deployments.deploy("app.ts", { maxConcurrentQueries: 1 }));
  });
  after(() => project[Symbol.asyncDispose]());

  const large = Buffer.alloc(5_000_000, Buffer.from([0, 255, 128, 7, 13, 10, 200]));

  it("serves it unchanged, with secrets from .env", async () => {
    assert.deepEqual(await (await fetch(`${url}/users/7`)).json(), { id: "7", secret: "from-env" });
  });

  it("works with the helpers and the light Response of @hono/node-server", async () => {
    const base = await troupe.deployments.url(await troupe.deployments.deploy("light.ts"));
    const { address, addressType } = await (await fetch(`${base}/peer`)).json();
    assert.deepEqual([address, addressType], ["127.0.0.1", "IPv4"]);
    assert.equal(await (await fetch(`${base}/fetched`)).text(), "fetched");
    assert.equal((await fetch(`${base}/changed`)).headers.get("x-later"), "set");
  });

  it("sends events as they happen, and frees the slot when the client leaves", async () => {
    const reader = (await fetch(`${url}/events`)).body!.getReader();
    assert.equal(Buffer.from((await reader.read()).value!).toString(), "data: first\n\n");
    await reader.cancel();
    await until(() => project.has("stream-aborted"));
    assert.equal((await fetch(`${url}/users/1`)).status, 200);
  });

  it("aborts request.signal when the client goes away", async () => {
    const controller = new AbortController();
    const request = fetch(`${url}/wait?as=left`, controller).catch(() => {});
    await until(() => project.has("waiting"));
    controller.abort();
    await Promise.all([request, until(() => project.has("aborted-left"))]);
  });

  it("hands over a request's body while it is still being sent", async () => {
    async function* parts() {
      yield large;
      await until(() => project.has("reading"));
      yield large;
    }
    const response = await fetch(`${url}/hash`, { method: "POST", body: parts(), duplex: "half" } as any);
    assert.equal(await response.text(), createHash("sha256").update(large).update(large).digest("hex"));
  });

  it("carries large binary bodies both ways, and copes with one that is not read", async () => {
    const post = (path: string) => fetch(url + path, { method: "POST", body: large });
    assert.ok(large.equals(Buffer.from(await (await post("/echo")).arrayBuffer())));
    for (let round = 0; round < 3; round++) assert.equal(await (await post("/ignore")).text(), "unread");
  });

  it("cuts the connection when a stream fails, so that it does not look complete", async () => {
    await assert.rejects(async () => (await fetch(`${url}/broken`)).arrayBuffer());
  });

  it("answers 408 once troupe.json sets a timeout", async () => {
    project.write({ "troupe.json": '{ "http": { "port": 0, "metricsPath": "/-/metrics", "requestTimeoutS": 0.5 } }' });
    await project.json("deploy");
    assert.equal((await fetch(`${url}/wait?as=late`)).status, 408);
    await until(() => project.has("aborted-late"));
    project.write({ "troupe.json": '{ "http": { "port": 0, "metricsPath": "/-/metrics" } }' });
    await project.json("deploy");
  });

  it("counts requests, errors and latencies, in the status and for Prometheus", async () => {
    const api = await troupe.deployments.deploy("app.ts", { name: 'fresh"app' });
    const base = await troupe.deployments.url(api);
    for (const path of ["/users/1", "/users/2", "/fail"]) await (await fetch(base + path)).text();
    await api.request("/users/3").catch(() => {});
    const { errors, latencyMs } = await until(async () => {
      const { metrics } = (await troupe.deployments.status(api)).deployments[0]!;
      return metrics.requests === 4 && metrics;
    });
    assert.ok(errors >= 1 && latencyMs.p50! > 0 && latencyMs.p99! >= latencyMs.p50!);
    const page = await (await fetch(new URL("/-/metrics", url))).text();
    assert.ok(page.includes('troupe_requests_total{application="fresh\\"app",deployment="app"} 4'), page);
  });
});

describe("the inference example", () => {
  it("answers in real batches, through a second deployment", async () => {
    await using project = new Project();
    cpSync(join(REPOSITORY, "examples", "inference"), project.root, {
      recursive: true,
      filter: (path) => !path.includes(".troupe"),
    });
    const [{ url }] = (await project.json("deploy")).applications;
    const ask = async (text: string) => (await fetch(url, { method: "POST", body: text })).json();
    const texts = [
      "where is the nearest train station",
      "wo ist der nächste Bahnhof bitte",
      "je voudrais trouver une bonne table pour ce soir",
      "¿dónde está la estación de tren?",
    ];
    const answers = await Promise.all([...texts, ...texts, ...texts, ""].map(ask));
    assert.deepEqual(
      answers.slice(0, 4).map(({ language }) => language),
      ["English", "German", "French", "Spanish"],
    );
    assert.match(answers.at(-1).error, /no letters/);
    await until(async () => {
      await Promise.all(texts.map(ask));
      const { batchSizes } = (await project.json("status")).applications[0].deployments[1].metrics;
      return Object.keys(batchSizes).some((size) => Number(size) > 1);
    });
  });
});
