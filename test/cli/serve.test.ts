import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync } from "node:fs";
import { request } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { terminate } from "../support/processes";
import { Project, REPOSITORY } from "../support/project";
import { startServe } from "../support/serve";
import { GATE } from "../support/sources";
import { until } from "../support/wait";

const USERS_JSON = '{"level":30,  "id":12345678901234567890,"msg":"blå"}';

const SHOP = `import { connect } from "troupe";
${GATE}
process.on("SIGTERM", () => process.exit(0));
export class Api {
  async fetch(request: Request) {
    const { pathname } = new URL(request.url);
    if (pathname === "/log") {
      console.log(JSON.stringify({ long: "€".repeat(200_000) }));
      console.error("beside it");
      console.log(${JSON.stringify(USERS_JSON)});
    }
    if (pathname === "/mode") return process.env.NODE_ENV;
    if (pathname === "/slow") {
      console.log("waiting");
      await gate("slow");
    }
    const model = await (await connect()).deployments.get<any>("Model");
    return (await model.count()) + (await request.text());
  }
  onStop() { console.log("Api stops"); }
}
export class Model {
  async count() { return (await (await connect()).actors.get<any>("hits")).add(); }
  onStop() { console.log("Model stops"); }
}
export class Hits {
  state = { count: 0 };
  add() { return ++this.state.count; }
  onStop() { process.stdout.write("Hits stops"); }
}
export function work() { console.log("working"); }`;

const CONFIG = JSON.stringify({
  applications: {
    shop: {
      deployments: {
        Api: { target: "shop.ts:Api", maxConcurrentQueries: 1, gracefulShutdownTimeoutS: 300 },
        Model: { target: "shop.ts:Model" },
      },
    },
  },
  actors: { hits: { target: "shop.ts:Hits", durable: true } },
  http: { port: 1 },
});

const PAGE = readFileSync(join(REPOSITORY, "docs", "production.md"), "utf8");
const [BACK_UP, RESTORE] = [...PAGE.matchAll(/^```bash\n(.*)/gm)].map(([, command]) => command);

const statusOf = async (url: string) => (await fetch(url)).status;
const textOf = async (url: string) => (await fetch(url)).text();

describe("troupe serve", () => {
  it("serves its file, prints all logs, drains in order when every process gets SIGTERM, and runs from a backup", async () => {
    await using project = new Project({ "shop.ts": SHOP, "production.json": CONFIG });
    await using serve = startServe(project, "--config", "production.json");
    const { output } = serve;
    const url = await serve.ready();
    assert.equal(await statusOf(`${url}/-/healthz`), 200);
    assert.doesNotMatch(await textOf(`${url}/elsewhere`), /shop/);
    assert.equal(await textOf(`${url}/shop/mode`), process.env.NODE_ENV ?? "production");
    assert.equal(await textOf(`${url}/shop/log`), "1");

    await using restored = new Project({ "shop.ts": SHOP, "troupe.json": CONFIG });
    execFileSync("bash", ["-c", BACK_UP!], { cwd: project.root });
    renameSync(project.path("backup.tgz"), restored.path("backup.tgz"));
    execFileSync("bash", ["-c", RESTORE!], { cwd: restored.root });

    const troupe = await project.connect();
    await project.json("job", "run", "shop.ts:work");
    assert.equal((await project.json("deploy")).applications[0].url, `${url}/shop`);
    const everything = (await project.cli("logs")).stdout;
    for (const line of [/^\[shop#Api#\w+\] beside it$/m, /^\[job-1\] working$/m, /^\[runtime\] .*is ready/m]) {
      assert.match(everything, line);
      await until(() => line.test(output.stdout));
    }
    assert.ok((await project.cli("logs", "--raw")).stdout.split("\n").includes(USERS_JSON));

    const slow = textOf(`${url}/shop/slow`);
    await until(() => output.stdout.includes("waiting"));
    const queued = textOf(`${url}/shop`);
    await until(async () => (await troupe.status()).applications[0]!.deployments[0]!.metrics.queued > 0);
    for (const { pid } of project.processes()) terminate(pid);
    serve.child.kill("SIGTERM");
    await until(async () => (await statusOf(`${url}/-/healthz`)) === 503);
    assert.match((await troupe.status()).health.messages.join(), /stopping.*"shop#Api" \(.*up to 300 s\)/);
    await troupe.close();
    project.write({ "slow.open": "" });
    assert.deepEqual([await slow, await queued], ["2", "3"]);

    const { code, stdout } = await serve.ended;
    assert.equal(code, 0);
    assert.match(stdout, /Api stops\n[^]*Model stops\n[^]*^\[hits\] Hits stops\n/m);
    const lines = stdout.split("\n");
    assert.ok(lines.includes(USERS_JSON) && lines.includes(JSON.stringify({ long: "€".repeat(200_000) })));

    await using again = startServe(restored, "--log", "json");
    assert.equal(await textOf(`${await again.ready()}/shop`), "2");
    again.child.stdout.destroy();
    const records = again.output.stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    assert.deepEqual([...new Set(records.map(({ source }) => source))], ["runtime"]);
    assert.equal(records.at(-1).event, "ready");
    assert.deepEqual(await restored.json("stop"), { stopped: true });
    assert.equal((await again.ended).code, 0);
  });

  it("finishes an upload, is cut short by a second signal, and never falls back on a stored version", async () => {
    const app = (onStart: string) => `export default class {
      onStart() { ${onStart} }
      async fetch(request: Request) { return request.text(); }
      onStop() { console.log("stuck"); return new Promise(() => {}); }
    }`;
    const deployments = { App: { target: "app.ts", gracefulShutdownTimeoutS: 300, maxConstructorRetryCount: 1 } };
    const config = JSON.stringify({ applications: { app: { deployments } } });
    await using project = new Project({ "app.ts": app('console.log("old code");'), "troupe.json": config });
    await using first = startServe(project);
    const url = await first.ready();
    const upload = request(`${url}/app`, { method: "POST", headers: { "content-length": 2, expect: "100-continue" } });
    await once(upload, "continue");
    first.child.kill("SIGINT");
    await until(() => first.output.stdout.includes("It waits for"));
    const [response] = await once(upload.end("ok"), "response");
    assert.equal(await text(response), "ok");
    await until(() => first.output.stdout.includes("stuck"));
    first.child.kill("SIGINT");
    assert.equal((await first.ended).code, 130);

    project.write({ "app.ts": app('throw new Error("no database");') });
    const { code, stdout, stderr } = await startServe(project).ended;
    assert.equal(code, 1);
    assert.match(stderr, /no database/);
    assert.doesNotMatch(stdout, /old code|is ready/);
  });

  it("exits with the cause if it has no file, or its port is taken", async () => {
    await using project = new Project();
    const missing = await project.cli("serve", "--log", "json");
    assert.deepEqual(
      [missing.code, JSON.parse(missing.stdout).code, project.has(".troupe")],
      [1, "FILE_NOT_FOUND", false],
    );

    const rival = createServer().listen(0, "127.0.0.1").unref();
    await once(rival, "listening");
    project.write({ "troupe.json": JSON.stringify({ http: { port: (rival.address() as AddressInfo).port } }) });
    const { code, stderr } = await project.cli("serve");
    rival.close();
    assert.equal(code, 1);
    assert.match(stderr, /EADDRINUSE.*--port/);
  });
});
