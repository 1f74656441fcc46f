import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { deferred } from "../../../../runtime/base/deferred";
import { fetchHandler, type TestDoor, useDoor } from "./test-door";

const GET = "GET /app HTTP/1.1\r\nhost: a\r\n\r\n";

describe("a response at the front door", () => {
  let door: TestDoor;
  useDoor((opened) => (door = opened));

  const withoutDate = (answer: string) => answer.replace(/Date: .*\r\nConnection: close\r\n/, "").split("\r\n");

  it("keeps its status text, cookies and trailers, and loses its hop-by-hop headers", async () => {
    const headers = ["Set-Cookie", "a", "Set-Cookie", "b", "Connection", "X-Hop", "X-Hop", "1", "Upgrade", "h2"];
    door.replica = async function* () {
      yield [200, [...headers, "Trailer", "Sum"], "a", "Fine"];
      return ["Sum", "1"];
    };
    assert.equal(
      withoutDate(await door.send("GET /app")).join("|"),
      "HTTP/1.1 200 Fine|Set-Cookie: a|Set-Cookie: b|Trailer: Sum|Transfer-Encoding: chunked||1|a|0|Sum: 1||",
    );
    assert.match(await door.client("GET /app HTTP/1.0\r\n\r\n").closed, /^HTTP\/1.1 200 .*\r\n\r\na$/s);
  });

  it("has no body where HTTP allows none", async () => {
    const cases = [
      ["HEAD", 200, ["Content-Length", "9"], null, "content-length: 9"],
      ["HEAD", 200, [], "abc", "content-length: 3"],
      ["GET", 204, ["Content-Length", "3"], "abc", ""],
      ["GET", 304, ["Content-Length", "9", "Trailer", "Sum"], "abc", "content-length: 9"],
    ] as const;
    for (const [method, status, headers, body, expected] of cases) {
      door.replica = () => [status, headers, body];
      assert.equal(
        withoutDate(await door.send(`${method} /app`))
          .slice(1)
          .join(""),
        expected,
      );
    }
  });

  it("never spills into the next one if its content-length is wrong", async () => {
    const twoAnswers = async (first: string, ...chunks: string[]) => {
      door.log = "";
      door.replica = async function* () {
        yield [200, ["Content-Length", "4"], first];
        for (const chunk of chunks) yield Buffer.from(chunk);
      };
      const answer = await door.client(`${GET}GET /none HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n`).closed;
      assert.match(door.log, /GET \/app .*content-length of 4 bytes/);
      return answer.slice(answer.indexOf("\r\n\r\n") + 4);
    };
    assert.match(await twoAnswers("abcdef"), /^6\r\nabcdef\r\n0\r\n\r\nHTTP\/1.1 404/);
    assert.match(await twoAnswers("ab", "cd", "ef"), /^abcdHTTP\/1.1 404/);
    assert.match(await twoAnswers("ab", "cdef"), /^(ab)?$/);
    assert.match(await twoAnswers("ab", "c"), /^(abc?)?$/);

    door.replica = () => [200, ["Content-Length", "1"], "abc"];
    assert.equal(await (await door.fetch("/app")).text(), "abc");
    assert.match(door.log, /content-length of 1 bytes, but the body had 3/);
  });

  it("redirects under its route where the client would otherwise get 404", async () => {
    door.mount({ route: "/app" }, { route: "/other" });
    const cases = [
      ["/app/x", "/login?next=/a#top", "/app/login?next=/a#top"],
      ["/app/x", "/", "/app/"],
      ["/app/x", "http://a/y", "http://a/app/y"],
      ["/app/x", "https://a/y", "https://a/app/y"],
      ["/app/x", "//a/y", "//a/app/y"],
      ["/app", "login", "/app/login"],
      ["/app/x", "../y", "/app/y"],
      ...["y", "?page=2", "/app/y", "/other/y", "//b/y", "http://a:81/y", "mailto:x", "http://["].map((location) => [
        "/app/x",
        location,
        location,
      ]),
    ];
    for (const [path, location, expected] of cases) {
      door.replica = () => [302, ["Location", location], null];
      assert.equal(/Location: (.*)\r/.exec(await door.send(`GET ${path}`))![1], expected);
    }
  });

  describe("whose body comes from fetch", () => {
    const TEXT = Buffer.from("3 of a kind; ".repeat(50));
    const ENCODERS = { gzip: gzipSync, br: brotliCompressSync, deflate: deflateSync };
    let served: [encoding: string, body: Buffer];
    const upstream = createServer((_, response) => {
      response.writeHead(200, { "content-encoding": served[0], "content-length": served[1].length }).end(served[1]);
    });
    before(() => once(upstream.listen(0, "127.0.0.1"), "listening"));
    after(() => void upstream.close());

    async function relayed(relay: (response: Response) => unknown) {
      const { port } = upstream.address() as AddressInfo;
      door.replica = fetchHandler(async () => relay(await fetch(`http://127.0.0.1:${port}`)));
      const response = await door.fetch("/app");
      return { encoding: response.headers.get("content-encoding"), body: Buffer.from(await response.arrayBuffer()) };
    }
    const RELAYS: ((response: Response) => unknown)[] = [
      (response) => response,
      (response) => response.clone(),
      (response) => new Response(response.body, response),
      (response) => new Response(response.body, { headers: response.headers }).clone(),
      (response) => new Response(response.body!.pipeThrough(new TransformStream()), response),
      async (response) => new Response(await response.text(), response),
    ];

    it("arrives readable, however it is passed on", async () => {
      for (const [encoding, encode] of Object.entries(ENCODERS)) {
        served = [encoding, encode(TEXT)];
        for (const relay of RELAYS) {
          assert.deepEqual(await relayed(relay), { encoding: null, body: TEXT }, `${encoding}: ${String(relay)}`);
        }
      }
      served = ["gzip", gzipSync(gzipSync(TEXT))];
      assert.deepEqual(await relayed(RELAYS[2]!), { encoding: null, body: gzipSync(TEXT) });
      assert.equal(door.log, "");
    });

    it("keeps an encoding that fetch did not decode, or that the handler has applied", async () => {
      served = ["compress", TEXT];
      for (const relay of RELAYS) assert.deepEqual(await relayed(relay), { encoding: "compress", body: TEXT });
      for (const [encoding, encode] of [...Object.entries(ENCODERS), ["deflate", deflateRawSync] as const]) {
        const own = () => new Response(encode(TEXT), { headers: { "content-encoding": encoding } });
        assert.deepEqual(await relayed(own), { encoding, body: TEXT });
      }
    });

    it("is judged by its first bytes if it streams", async () => {
      for (const [bytes, expected] of [
        [TEXT, null],
        [brotliCompressSync(TEXT), "br"],
      ] as const) {
        const headArrived = deferred();
        async function* chunks() {
          await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
          yield bytes.subarray(0, 12);
          await headArrived.promise;
          yield bytes.subarray(12);
        }
        door.replica = fetchHandler(() => new Response(chunks() as any, { headers: { "content-encoding": "br" } }));
        const response = await door.fetch("/app");
        headArrived.resolve();
        assert.deepEqual([response.headers.get("content-encoding"), await response.text()], [expected, String(TEXT)]);
      }
    });
  });
});
