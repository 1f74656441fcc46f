import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { text } from "node:stream/consumers";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

/** A Ray that takes every job and leaves it pending. Its answers to submissions can be made to go missing. */
class MuteRay {
  readonly statuses = new Map<string, string>();
  answer: "given" | "dropped" | "withheld" = "given";
  readonly server: Server = createServer(async (request, response) => {
    const body = await text(request);
    const [, id = "", action] = /^\/api\/jobs\/([^/]*)(\/stop)?/.exec(request.url!) ?? [];
    if (request.url!.startsWith("/api/v0/nodes")) return response.end('{"data":{"result":{"result":[]}}}');
    if (request.url === "/api/jobs/") {
      const name = JSON.parse(body).submission_id;
      this.statuses.set(name, this.statuses.get(name) ?? "PENDING");
      if (this.answer === "dropped") return response.destroy();
      return this.answer === "given" ? response.end("{}") : undefined;
    }
    if (id && !this.statuses.has(id)) return response.writeHead(404).end();
    if (action) this.statuses.set(id, "STOPPED");
    return response.end(JSON.stringify({ submission_id: id, status: this.statuses.get(id) }));
  });
}

describe("a job that a cluster has taken without an answer", () => {
  let ray: MuteRay;
  let project: Project;
  beforeEach(async () => {
    ray = new MuteRay();
    await once(ray.server.listen(0, "127.0.0.1"), "listening");
    const clusters = { lab: { type: "ray", address: `http://127.0.0.1:${(ray.server.address() as any).port}` } };
    project = new Project({ "troupe.json": JSON.stringify({ clusters }), "job.ts": "export default () => 1;" });
  });
  afterEach(async () => {
    await project[Symbol.asyncDispose]();
    ray.server.close().closeAllConnections();
  });

  it("is stopped there, and leaves nothing here, if its submission fails", async () => {
    const troupe = await project.connect();
    ray.answer = "dropped";
    await assert.rejects(troupe.executor("lab").submit("job.ts"), { code: "SUBMISSION_FAILED" });
    await project.killRuntime();
    assert.deepEqual(
      [[...ray.statuses.values()], await troupe.jobs.list(), readdirSync(project.path(".troupe", "jobs"))],
      [["STOPPED"], [], []],
    );
  });

  it("is known to the next runtime, and can be cancelled, if this one dies during the submission", async () => {
    const troupe = await project.connect();
    ray.answer = "withheld";
    const submission = assert.rejects(troupe.executor("lab").submit("job.ts"));
    await until(() => ray.statuses.size === 1);
    ray.answer = "dropped";
    await project.killRuntime();
    await submission;
    await troupe.jobs.cancel("job-1");
    assert.deepEqual([[...ray.statuses.values()], (await troupe.jobs.get("job-1")).state], [["STOPPED"], "CANCELLED"]);
  });
});
