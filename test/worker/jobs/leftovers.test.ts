import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Troupe } from "troupe";
import { jobPaths } from "../../../runtime/storage/job-folder";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

const JOBS = `import { spawn } from "node:child_process";
import { pbkdf2 } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, get } from "node:http";
import { connect } from "node:net";
import { promisify } from "node:util";
import { Checkpointable } from "troupe";
const url = (port: number) => "http://127.0.0.1:" + port;
const write = (path: string) => writeFileSync(path, "whole");

export async function fetched(port: number) { await (await fetch(url(port))).text(); }
export async function agent(port: number) {
  const [response] = await once(get(url(port), { agent: new Agent({ keepAlive: true }) }), "response");
  await once(response.resume(), "end");
}
export async function idle(port: number) { const socket = connect(port, "127.0.0.1"); await once(socket, "connect"); }
export async function pool(port: number) { await idle(port); await promisify(setTimeout)(1); setTimeout(() => {}, 60_000); }
export function interval() { setInterval(() => {}, 60_000); }

export async function timer(port: number, path: string) { await pool(port); setTimeout(write, 1200, path); }
export async function tick(port: number, path: string) { await idle(port); setInterval(write, 400, path); }
export async function thread(port: number, path: string) { await idle(port); pbkdf2("", "", 1e6, 32, "sha256", () => write(path)); }
export async function request(port: number, path: string) {
  // The first request loads the parser, which is slow on a busy machine. A HEAD leaves no connection behind.
  await fetch(url(port), { method: "HEAD" });
  void fetch(url(port) + "/slow").then(() => write(path));
}

export function endless() { spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)"]); return "kept"; }
export class Parent extends Checkpointable {
  state = {};
  async run() {
    const child = spawn("sleep", ["600"], { detached: true });
    process.kill(-child.pid!);
    await once(child, "exit");
    await once(spawn("sh", ["-c", "exit 143"]), "exit");
  }
}`;

describe("a job that returns and leaves something behind", () => {
  let project: Project;
  let troupe: Troupe;
  let server: Server;
  before(async () => {
    server = createServer(({ url }, response) => setTimeout(() => response.end(), url === "/slow" ? 300 : 0));
    await once(server.listen(0, "127.0.0.1"), "listening");
    project = new Project({ "jobs.ts": JOBS });
    troupe = await project.connect();
  });
  after(async () => {
    server.close().closeAllConnections();
    await project[Symbol.asyncDispose]();
  });

  const submit = (name: string, options = {}) =>
    troupe
      .executor("local", options)
      .submit(`jobs.ts:${name}`, (server.address() as AddressInfo).port, project.path(name));
  async function run(name: string) {
    const job = await submit(name);
    await job.result();
    return { ...(await job.getInfo()), folder: job.paths.folder };
  }

  for (const name of ["fetched", "agent", "idle", "pool"]) {
    it(`is done with no warning after "${name}"`, async () => {
      assert.equal((await run(name)).message, "");
    });
  }

  it("does not wait for a slow interval, and says so", async () => {
    assert.match((await run("interval")).message, /not waited for: 1 timer/);
  });

  for (const name of ["timer", "tick", "thread", "request"]) {
    it(`is done only once "${name}" has written its file`, async () => {
      await run(name);
      assert.equal(readFileSync(project.path(name), "utf8"), "whole");
    });
  }

  it("is not taken for interrupted because of how its children have ended", async function () {
    if (process.platform === "win32") this.skip();
    const { folder, message } = await run("Parent");
    const { checkpoint, interrupted } = jobPaths(folder);
    assert.deepEqual([existsSync(checkpoint), existsSync(interrupted), message], [false, false, ""]);
  });

  it("keeps its result if the runtime stops while it waits for a child", async () => {
    const job = await submit("endless");
    await until(() => existsSync(jobPaths(job.paths.folder).returned));
    await project.cli("stop");
    troupe = await project.connect();
    const { state, attempt, message } = (await troupe.jobs.list()).find(({ id }) => id === job.jobId)!;
    assert.deepEqual([state, attempt], ["DONE", 1]);
    assert.match(message, /still open: the child process/);
  });
});
