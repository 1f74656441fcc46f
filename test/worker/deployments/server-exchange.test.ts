import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, type IncomingMessage, request, type RequestOptions } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

const SERVER = `import { createReadStream } from "node:fs";
import { createServer } from "node:http";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
const notes = [];
let running = 0;
let late;
const routes = {
  "/notes": (req, res) => res.end(notes.splice(0).join()),
  "/file": (req, res) => {
    res.setHeader("content-length", 1_000_000);
    pipeline(createReadStream("large.bin"), res, (error) => notes.push(error?.code ?? "finished"));
  },
  "/overrun": (req, res) => {
    res.writeHead(200, { "content-length": 5 }).write("hello");
    late = res;
  },
  "/next": (req, res) => {
    late.end("HTTP/1.1 200 OK\\r\\ncontent-length: 5\\r\\n\\r\\nstale");
    setImmediate(() => res.end("fresh"));
  },
  "/write": (req, res) => res.write(Buffer.alloc(50_000_000), () => notes.push("called back")),
  "/throw": (req, res) => { res.end("ok"); throw new Error("too late") },
  "/visits": (req, res) => res.end(String((req.socket.visits = (req.socket.visits ?? 0) + 1))),
  "/name": (req, res) => res.writeHead(200, { "content-disposition": 'inline; filename="café"', "content-length": 0 }).end(),
  "/alone": async (req, res) => { const seen = ++running; await sleep(30); running--; res.end(String(seen)) },
  "/upload": (req, res) => { notes.push("uploading"); req.resume().on("end", () => res.end()) },
};
export default createServer((req, res) => routes[req.url.split("?")[0]](req, res));`;

describe("a request to a Node server", () => {
  let project: Project;
  let url: string;
  before(async () => {
    project = new Project({
      "server.mjs": SERVER,
      "large.bin": Buffer.alloc(1_000_000),
      "troupe.json": '{ "http": { "port": 0 } }',
    });
    const { deployments } = await project.connect();
    url = await deployments.url(await deployments.deploy("server.mjs", { maxConcurrentQueries: 1 }));
  });
  after(() => project[Symbol.asyncDispose]());

  const open = async (path: string, options: RequestOptions = {}) =>
    (await once(request(url + path, { agent: false, ...options }).end(), "response"))[0] as IncomingMessage;
  const ask = async (path: string, options?: RequestOptions) => text(await open(path, options));
  const nextNote = () => until(() => ask("/notes"));
  const untilLogged = (pattern: RegExp) =>
    until(async () => pattern.test((await project.cli("logs", "server")).stdout));

  it("lets a response finish that ends only after its last byte", async () => {
    assert.equal((await ask("/file", { headers: { connection: "keep-alive" } })).length, 1_000_000);
    assert.equal(await nextNote(), "finished");
  });

  it("gives the next request nothing of a response that overruns its length", async () => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    assert.deepEqual([await ask("/overrun", { agent }), await ask("/next", { agent })], ["hello", "fresh"]);
    agent.destroy();
    await untilLogged(/\/overrun went on past its content-length/);
  });

  it("calls back a write whose client has left", async () => {
    (await open("/write")).destroy();
    assert.equal(await nextNote(), "called back");
  });

  it("logs a throw that comes after the response", async () => {
    assert.equal(await ask("/throw"), "ok");
    await untilLogged(/GET \/throw was answered, and then threw: Error: too late/);
  });

  it("has the socket of its own connection, also where an earlier one came from the same port", async () => {
    const visitTwice = async (localPort?: number) => {
      const socket = connect({ port: Number(new URL(url).port), host: "127.0.0.1", localPort });
      const counts = [];
      for (let visit = 0; visit < 2; visit++) {
        socket.write("GET /server/visits HTTP/1.1\r\nhost: a\r\n\r\n");
        counts.push(String((await once(socket, "data"))[0]).at(-1));
      }
      const port = socket.localPort;
      await once(socket.resetAndDestroy(), "close");
      return { counts, port };
    };
    const first = await visitTwice();
    assert.deepEqual(
      [first.counts, (await visitTwice(first.port)).counts],
      [
        ["1", "2"],
        ["1", "2"],
      ],
    );
  });

  it("may be answered with a file name in Latin-1", async () => {
    assert.equal((await open("/name")).resume().headers["content-disposition"], 'inline; filename="café"');
  });

  it("gets past maxConcurrentQueries neither as an upgrade nor as a poll", async () => {
    const upgrade = () => ask("/alone", { headers: { connection: "upgrade", upgrade: "other" } });
    const poll = () => ask("/alone?EIO=4&transport=polling&sid=1");
    assert.deepEqual(await Promise.all([upgrade(), upgrade(), poll(), poll()]), ["1", "1", "1", "1"]);
  });

  it("is served while an upload trickles into the only slot", async () => {
    const upload = request(`${url}/upload`, { method: "PUT", agent: false });
    const trickle = setInterval(() => upload.write("."), 100);
    try {
      assert.equal(await nextNote(), "uploading");
    } finally {
      clearInterval(trickle);
    }
    assert.equal((await once(upload.end(), "response"))[0].resume().statusCode, 200);
  });
});
