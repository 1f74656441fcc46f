import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

// A real Ray cannot be made to fail at a chosen moment, so this one only takes jobs and leaves them pending.
describe("a Ray whose answers go missing", () => {
  it("gets each job once, through a lost reply, a proxy's error and a crash of the runtime", async () => {
    const jobs = new Set<string>();
    let posts = 0;
    const ray = createServer(async (request, response) => {
      const body = await text(request);
      if (request.url!.startsWith("/api/v0/nodes"))
        return response.end(JSON.stringify({ data: { result: { result: [] } } }));
      if (request.url !== "/api/jobs/")
        return response.end(JSON.stringify({ submission_id: request.url!.split("/").at(-1), status: "PENDING" }));
      const { submission_id: id } = JSON.parse(body);
      if (++posts === 3) return response.writeHead(503).end();
      if (jobs.has(id))
        return response.writeHead(500).end(`Traceback\nValueError: Job with submission_id ${id} already exists.`);
      jobs.add(id);
      // The fourth job is taken just as the runtime dies.
      return posts === 2 ? response.destroy() : jobs.size === 4 ? undefined : response.end("{}");
    });
    await once(ray.listen(0, "127.0.0.1"), "listening");
    const clusters = { lab: { type: "ray", address: `http://127.0.0.1:${(ray.address() as any).port}` } };
    await using project = new Project({
      "troupe.json": JSON.stringify({ clusters }),
      "job.ts": "export default () => 1;",
    });
    try {
      const troupe = await project.connect();
      await troupe.executor("lab").mapArray("job.ts", [1, 2, 3, 4, 5]);
      await until(() => jobs.size === 4);
      await project.killRuntime();
      const engineIds = () => troupe.jobs.list().then((all) => all.map(({ cluster }) => cluster!.engineId));
      await until(async () => !(await engineIds()).includes(null));
      assert.deepEqual(await engineIds(), [...jobs]);
    } finally {
      ray.close().closeAllConnections();
    }
  });
});
