import assert from "node:assert/strict";
import { troupeError } from "../../../../runtime/contracts/errors/errors";
import { fetchHandler, statusOf, type TestDoor, useDoor } from "./test-door";

describe("a request at the front door", () => {
  let door: TestDoor;
  useDoor((opened) => (door = opened));

  /** The URL and prefix that the replica gets, or else the status of the refusal. */
  async function outcome(line: string, headers?: string[]) {
    const status = statusOf(await door.send(line, headers));
    const request = door.requests.pop();
    if (!request) return status;
    const [, url, flat] = request;
    return flat.includes("x-forwarded-prefix") ? `${url} under ${flat.at(-1)}` : url;
  }

  it("finds its route however the target is spelt", async () => {
    door.mount({ route: "/app" }, { route: "/app/deep" }, { route: "/café" }, { route: "/whole", stripRoute: false });
    const cases = {
      "GET /app?x=/app/deep": "http://a/?x=/app/deep under /app",
      "GET /app/deep/x": "http://a/x under /app/deep",
      "GET /apple": 404,
      "GET /caf%C3%A9/%c3": "http://a/%c3 under /caf%C3%A9",
      "GET /caf%c3%a9": "http://a/ under /caf%C3%A9",
      "GET /%61pp/%zz": "http://a/%zz under /app",
      "GET /app%2Fdeep": 404,
      "GET /app/x/../.y": "http://a/x/../.y under /app",
      "GET /app/../whole/x": "http://a/whole/x",
      "GET /app/deep/%2e%2E/x": "http://a/deep/%2e%2E/x under /app",
      "GET /app/../../etc": 404,
      "GET /whole/x?y": "http://a/whole/x?y",
      "GET HTTP://b:81/app/x?y": "http://b:81/x?y under /app",
      "GET http://b?x": 404,
      "GET http://user@b/app": 400,
      "GET ftp://b/app": 400,
      "OPTIONS *": 200,
      "GET *": 400,
      "CONNECT b:443": 501,
    };
    for (const [line, expected] of Object.entries(cases)) assert.equal(await outcome(line), expected, line);
  });

  it("needs one valid Host, except in HTTP/1.0", async () => {
    assert.equal(await outcome("GET /app", ["Host: [::1]:80"]), "http://[::1]:80/ under /app");
    for (const headers of [[], ["host: a", "Host: a"], ["host: a/b"], ["host: a:99999"], ["host: [::g]"]]) {
      assert.equal(await outcome("GET /app", headers), 400, String(headers));
    }
    assert.match(await door.client("GET /app HTTP/1.0\r\n\r\n").closed, /^HTTP\/1.1 200 .*ok$/s);
    assert.deepEqual(door.requests[0]![2], ["x-forwarded-prefix", "/app", "host", `127.0.0.1:${door.port}`]);
  });

  it("is refused unless allowedHosts has its host, or it is a health probe", async () => {
    await door.open({ allowedHosts: ["Shop.test", ".example.test", "::1", "one.test:81"], healthPath: "/up" });
    const statusAt = async (host: string, line = "GET /app") => statusOf(await door.send(line, [`host: ${host}`]));
    for (const host of ["shop.test", "SHOP.test.:80", "example.test", "a.b.example.test", "[0::1]:8", "one.test:81"]) {
      assert.equal(await statusAt(host), 200, host);
    }
    for (const host of ["a.shop.test", "anexample.test", "one.test", "127.0.0.1", ""]) {
      assert.equal(await statusAt(host), 403, host);
    }
    assert.equal(await statusAt("shop.test", "GET http://other.test/app"), 403);
    assert.equal(await statusAt("127.0.0.1", "GET /up"), 200);
    const upgrade = await door.send("GET /app", ["host: b", "connection: upgrade", "upgrade: websocket"]);
    assert.match(upgrade, /^HTTP\/1.1 403 .*host "b".*allowedHosts/s);
    for (const entry of ["*.example.test", "https://shop.test"]) {
      await assert.rejects(door.open({ allowedHosts: [entry] }), /which is not a host/);
    }
  });

  it("loses its hop-by-hop headers and its own prefix, and keeps the others as they are", async () => {
    const dropped = [
      "Connection: X-Hop, content-length, x-forwarded-prefix",
      "x-hop: 1",
      "TE: trailers",
      "Keep-Alive: 1",
    ];
    const forged = ["X-Forwarded-Prefix: /x", "x-forwarded-prefix: /y", "Expect: 100-continue"];
    const kept = ["Host: a", "X-Twice: 1", "x-twice: 2", "Content-Length: 2"];
    assert.match(await door.send("GET /app", [...dropped, ...forged, ...kept], "hi"), /^HTTP\/1.1 100 .* 200 /s);
    const [, , headers, body] = door.requests[0]!;
    assert.deepEqual(headers, [...kept.flatMap((line) => line.split(": ")), "x-forwarded-prefix", "/app"]);
    assert.equal(Buffer.from(body!).toString(), "hi");
  });

  it("gets no 100 Continue if it is refused", async () => {
    await door.open({ maxBodyMb: 1, allowedHosts: ["a"] });
    const ask = async (path: string, host: string, framing: string) =>
      statusOf(await door.send(`POST ${path}`, [`host: ${host}`, "expect: 100-continue", framing]));
    assert.equal(await ask("/app", "a", "content-length: 2000000"), 413);
    assert.equal(await ask("/none", "a", "content-length: 2"), 404);
    assert.equal(await ask("/app", "b", "content-length: 2"), 403);
    assert.equal(await ask("/app", "a", "transfer-encoding: gzip, chunked"), 501);
  });

  it("tells a fetch handler of its client, and a sticky router too", async () => {
    door.mount({ route: "/app", sticky: true });
    door.replica = fetchHandler(({ headers }, { incoming }) => ({
      ...Object.fromEntries(headers),
      ...incoming.socket,
    }));
    const direct: any = await (await door.fetch("/app")).json();
    assert.deepEqual(
      [direct["x-forwarded-for"], direct["x-forwarded-proto"], direct["x-forwarded-host"]],
      ["127.0.0.1", "http", `127.0.0.1:${door.port}`],
    );
    assert.deepEqual([direct.remoteAddress, direct.remoteFamily, direct.localPort], ["127.0.0.1", "IPv4", door.port]);
    assert.equal(door.calls[0]!.affinity, "127.0.0.1");

    const headers = { "x-forwarded-for": "192.0.2.1", "x-forwarded-proto": "https" };
    const proxied: any = await (await door.fetch("/app", { headers })).json();
    assert.deepEqual([proxied["x-forwarded-for"], proxied["x-forwarded-proto"]], ["192.0.2.1, 127.0.0.1", "https"]);
  });

  it("reaches a fetch handler as far as a Request can hold it", async () => {
    door.replica = fetchHandler(async (request) => `${request.method} [${await request.text()}]`);
    const withBody = ["host: a", "content-length: 2"];
    assert.match(await door.send("GET /app", withBody, "hi"), /GET \[\]$/);
    assert.match(await door.send("DELETE /app", withBody, "hi"), /DELETE \[hi\]$/);
    assert.equal(statusOf(await door.send("TRACE /app")), 405);
    assert.equal(
      statusOf(await door.send("GET /app", ["host: a", "transfer-encoding: chunked"], "1\r\nx\r\n0\r\n\r\n")),
      200,
    );
  });

  it("learns why it failed only with showErrors", async () => {
    door.whyUnready = "secret";
    const failures = [
      { failureId: "f1", thrown: new Error("secret") },
      troupeError("ACTOR_DIED", "secret"),
      troupeError("BACK_PRESSURE", "secret"),
    ];
    door.replica = ([, url]) => Promise.reject(failures[Number(url.at(-1))]);
    const answers = () =>
      Promise.all(["/app/0", "/app/1", "/app/2", "/up", "/x"].map((path) => door.send(`GET ${path}`)));

    await door.open({ healthPath: "/up" });
    for (const answer of await answers()) assert.match(answer, /secret|routes are: \/app/);
    await door.open({ healthPath: "/up", showErrors: false });
    const hidden = await answers();
    assert.deepEqual(hidden.map(statusOf), [500, 500, 503, 503, 404]);
    for (const answer of hidden) assert.doesNotMatch(answer, /secret|\/app/);
    assert.match(hidden[0]!, /failure f1\b/);
    assert.match(door.log, new RegExp(`GET /app/1 .*${/failure (\w+)/.exec(hidden[1]!)![1]}.*secret`));
  });
});
