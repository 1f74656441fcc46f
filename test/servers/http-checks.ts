// What the apps answer over HTTP. The checks are in groups, since not every framework has a package for everything.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { json, text } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { range } from "../support/rows";
import { type Checks, CLIENT_ADDRESS, sha256 } from "./visitor";

const LARGE = Buffer.concat(range(0, 128).map((index) => Buffer.alloc(65_536, index)));
const LONG_TEXT = "All work and no play. ".repeat(500);
const BYTES = { "content-type": "application/octet-stream" };

export const BASICS: Checks = {
  async "routes a request through its middleware"(visitor) {
    const target = "/users/Zo%C3%AB%20B?tab=a%2Fb+c";
    const { status, headers, text } = await visitor.ask(`GET ${target}`);
    assert.deepEqual([status, headers["x-middleware"]], [200, `GET ${target}`]);
    assert.deepEqual(JSON.parse(text), { name: "Zoë B", tab: "a/b c" });
    assert.equal((await visitor.ask("DELETE /users/ada")).status, 204);
  },

  async "reads JSON and forms, and refuses malformed JSON"(visitor) {
    const order = { item: "crème brûlée 🍮", sizes: [1, 2] };
    const echoed = await visitor.postJson("/echo", order);
    assert.deepEqual([echoed.status, JSON.parse(echoed.text)], [201, order]);
    const form = await visitor.ask(
      "POST /echo",
      { "content-type": "application/x-www-form-urlencoded" },
      "a=1+2&b=%26",
    );
    assert.deepEqual(JSON.parse(form.text), { a: "1 2", b: "&" });
    assert.equal((await visitor.ask("POST /echo", { "content-type": "application/json" }, "{")).status, 400);
  },

  async "receives cookies, and sets several"(visitor) {
    const { headers, text } = await visitor.ask("GET /cookies", { cookie: "a=1; b=2" });
    assert.equal(text, "a=1; b=2");
    assert.equal(headers["set-cookie"]!.length, 2);
    assert.match(headers["set-cookie"]![0]!, /^session=abc;.*httponly/i);
    assert.match(headers["set-cookie"]![1]!, /^theme=dark;.*expires=Fri, 01 Jan 2100/i);
  },

  async redirects(visitor) {
    const { status, headers } = await visitor.ask("GET /moved");
    assert.deepEqual([status, headers.location], [302, "/users/ada"]);
  },

  async "gives its own 404 and 500, and goes on"(visitor) {
    const missing = await visitor.ask("GET /nothing/here");
    assert.equal(missing.status, 404);
    assert.match(missing.text, /Cannot GET \/nothing\/here|not found|No such page/i);
    const failed = await visitor.ask("GET /fail");
    assert.equal(failed.status, 500);
    assert.match(failed.text, /Internal Server Error|The handler broke/i);
    assert.equal((await visitor.ask("GET /users/ada")).status, 200);
  },

  async "knows the client's address, protocol and host, whatever the client claims"(visitor) {
    const { text } = await visitor.ask("GET /client", { "x-forwarded-for": "127.0.0.9", "x-forwarded-proto": "https" });
    assert.deepEqual(JSON.parse(text), { address: CLIENT_ADDRESS, protocol: "http", host: "shop.example" });
  },

  async "sends events as they happen, and sees the listener leave"(visitor) {
    const response = await visitor.open("GET /news");
    assert.match(response.headers["content-type"]!, /^text\/event-stream/);
    const events: string[] = [];
    for await (const line of createInterface(response)) {
      if (!line.startsWith("data: ")) continue;
      events.push(line);
      if (events.length === 3) break;
      await visitor.postJson("/news", { text: `item ${events.length}` });
    }
    assert.deepEqual(events, ["data: welcome", "data: item 1", "data: item 2"]);
    response.on("error", () => {}).destroy();
    await visitor.untilNoted("the listener left");
  },

  async "sends a large download"(visitor) {
    assert.ok(LARGE.equals((await visitor.ask("GET /download")).bytes));
  },

  async "takes a large upload, of known or unknown length"(visitor) {
    for (const framing of [{ "content-length": LARGE.length }, { "transfer-encoding": "chunked" }]) {
      const { text } = await visitor.ask("PUT /digest", { ...BYTES, ...framing }, LARGE);
      assert.deepEqual(JSON.parse(text), { size: LARGE.length, sha256: sha256(LARGE) });
    }
  },

  async "takes an upload that waits for 100 Continue"(visitor) {
    const request = visitor.begin("PUT /digest", { ...BYTES, "content-length": 5, expect: "100-continue" });
    await once(request, "continue");
    const [response] = await once(request.end("hello"), "response");
    assert.deepEqual(await json(response), { size: 5, sha256: sha256(Buffer.from("hello")) });
  },

  async "sees a client give up before the answer"(visitor) {
    const request = visitor.begin("GET /wait").on("error", () => {});
    request.end();
    await visitor.untilNoted("waiting");
    request.destroy();
    await visitor.untilNoted("the client left");
  },
};

export const STATUS_TEXTS: Checks = {
  async "words its own status line"(visitor) {
    const { status, statusText, text } = await visitor.ask("GET /teapot");
    assert.deepEqual([status, statusText, text], [418, "Short And Stout", "tea"]);
  },
};

export const MULTIPART: Checks = {
  async "takes a file from a multipart form"(visitor) {
    const photo = LARGE.subarray(0, 3_000_000);
    const form = new FormData();
    form.set("title", "Fjord");
    form.set("photo", new Blob([photo]), "fjord.png");
    const encoded = new Response(form);
    const body = Buffer.from(await encoded.arrayBuffer());
    const { text } = await visitor.ask("POST /upload", Object.fromEntries(encoded.headers), body);
    assert.deepEqual(JSON.parse(text), { title: "Fjord", filename: "fjord.png", size: 3e6, sha256: sha256(photo) });
  },
};

export const STATIC_FILES: Checks = {
  async "serves a static file, and its head alone"(visitor) {
    const file = await visitor.ask("GET /static/alphabet.txt");
    assert.deepEqual([file.status, file.text], [200, "abcdefghijklmnopqrstuvwxyz\n"]);
    assert.match(file.headers["content-type"]!, /^text\/plain/);
    const head = await visitor.ask("HEAD /static/alphabet.txt");
    assert.deepEqual([head.status, head.headers["content-length"], head.text], [200, "27", ""]);
    assert.equal((await visitor.ask("GET /static/missing.txt")).status, 404);
  },
};

export const RANGES_AND_ETAGS: Checks = {
  async "serves a range of a static file, and 304 for its ETag"(visitor) {
    const part = await visitor.ask("GET /static/alphabet.txt", { range: "bytes=2-5" });
    assert.deepEqual([part.status, part.headers["content-range"], part.text], [206, "bytes 2-5/27", "cdef"]);
    const { headers } = await visitor.ask("GET /static/alphabet.txt");
    const unchanged = await visitor.ask("GET /static/alphabet.txt", { "if-none-match": headers.etag });
    assert.deepEqual([unchanged.status, unchanged.text], [304, ""]);
  },
};

export const COMPRESSION: Checks = {
  async "compresses for a client that accepts it"(visitor) {
    const packed = await visitor.ask("GET /text", { "accept-encoding": "gzip" });
    assert.deepEqual([packed.headers["content-encoding"], String(gunzipSync(packed.bytes))], ["gzip", LONG_TEXT]);
    const plain = await visitor.ask("GET /text");
    assert.deepEqual([plain.headers["content-encoding"], plain.text], [undefined, LONG_TEXT]);
  },
};

/** What every framework on `node:http` can do, and so is tried only on the bare server. */
export const NODE_HTTP: Checks = {
  async "answers while the request is still coming"(visitor) {
    const request = visitor.begin("POST /mirror");
    request.write("ping");
    const [response] = await once(request, "response");
    assert.equal(String((await once(response, "data"))[0]), "ping");
    const rest = text(response);
    request.end("pong");
    assert.equal(await rest, "pong");
  },

  async "keeps repeated headers apart, and their bytes as they are"(visitor) {
    const { text } = await visitor.ask("GET /headers", { "x-repeated": ["a", "b"], "x-latin": "café" });
    assert.deepEqual(JSON.parse(text), { repeated: ["a", "b"], latin: "café" });
  },

  async "sends a head before there is a body"(visitor) {
    const response = await visitor.open("GET /head-first");
    await visitor.postJson("/news", { text: "at last" });
    assert.equal(await text(response), "at last");
  },

  async "sends trailers"(visitor) {
    const { text, trailers } = await visitor.ask("GET /trailers");
    assert.deepEqual([text, trailers], ["checked", { "x-checksum": "1234" }]);
  },

  async "cuts a response short, which does not look complete"(visitor) {
    const response = await visitor.open("GET /cut");
    await Promise.all([
      assert.rejects(text(response), { code: "ECONNRESET" }),
      visitor.postJson("/news", { text: "" }),
    ]);
  },

  async "sees an upload break off"(visitor) {
    const request = visitor.begin("PUT /abandoned").on("error", () => {});
    request.write("the first half");
    await visitor.untilNoted("receiving");
    request.destroy();
    await visitor.untilNoted("the upload failed with ECONNRESET");
  },
};
