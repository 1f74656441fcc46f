import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { Project } from "../../support/project";
import { range } from "../../support/rows";
import { COUNTER, GATE } from "../../support/sources";
import { until } from "../../support/wait";

const DESCRIPTORS = 200;
const SERVICE = `${GATE}
export class Service {
  static options = { maxConcurrentQueries: 1000 };
  async fetch(request: Request) { if (request.url.endsWith("/slow")) await gate("slow"); return "ok"; }
}`;

(process.platform === "linux" ? describe : describe.skip)("a front door with more clients than descriptors", () => {
  let project: Project;
  let url: URL;
  let sockets: Socket[] = [];
  before(async () => {
    project = new Project({ "service.ts": SERVICE, "counter.ts": COUNTER });
    url = new URL((await project.json("deploy", "service.ts:Service")).applications[0].url);
    execFileSync("prlimit", [`--pid=${project.runtime.pid}`, `--nofile=${DESCRIPTORS}`]);
  });
  afterEach(() => {
    for (const socket of sockets) socket.destroy();
    sockets = [];
  });
  after(() => project[Symbol.asyncDispose]());

  /** Connects and sends the text. `answer` is the first that comes back, or empty if the connection closes. */
  async function client(text: string) {
    const socket = connect(Number(url.port), url.hostname).on("error", () => {});
    sockets.push(socket);
    const answer = new Promise<string>((resolve) => {
      socket.on("data", (data) => resolve(String(data))).on("close", () => resolve(""));
    });
    await once(socket, "connect");
    socket.write(text);
    return { answer };
  }
  const slowRequest = () => client("GET /Service/slow HTTP/1.1\r\nhost: a\r\n\r\n");

  it("closes idle connections, so that requests, commands and new workers get through", async () => {
    const underWay = await slowRequest();
    await until(() => project.has("slow.reached"));
    const halfRequests = ["", "GET /Ser", "POST /Service HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\nhalf"];
    for (const index of range(0, 3 * DESCRIPTORS)) await client(halfRequests[index % 3]!);

    assert.equal(await (await fetch(url)).text(), "ok");
    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits", "--durable");
    assert.match(project.read(".troupe/logs/runtime.log"), /front door is at its bound .* only 200 files open/);
    project.write({ "slow.open": "" });
    assert.match(await underWay.answer, /^HTTP\/1.1 200/);
  });

  it("answers 503 when no connection is idle, and still takes commands", async () => {
    project.write({ "service.ts": SERVICE.replace('gate("slow")', 'gate("never")') });
    await project.json("deploy", "service.ts:Service");
    let isRefused = false;
    await until(async () => {
      for (let sent = 0; sent < 10; sent++) {
        void (await slowRequest()).answer.then((text) => (isRefused ||= text.startsWith("HTTP/1.1 503")));
      }
      return isRefused;
    });
    assert.equal((await project.json("status")).applications[0].status, "RUNNING");
    project.write({ "never.open": "" });
  });
});
