import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client } from "../../runtime/sdk/client";
import { Project } from "../support/project";
import { startServe } from "../support/serve";
import { GATE } from "../support/sources";
import { failureOf, until } from "../support/wait";

const APPS = `import { existsSync } from "node:fs";
import { connect } from "troupe";
${GATE}
export class Caller {
  async fetch(request: Request) {
    console.log("caller waits");
    await gate("caller");
    const overHttp = await (await fetch(new URL("/callee", request.url))).text();
    const callee = await (await connect()).deployments.get<any>("callee");
    return overHttp + (await callee.greet());
  }
}
export class Callee {
  fetch() { return "by HTTP"; }
  greet() { return " and by handle"; }
  onStop() { console.log("callee stops"); }
}
export class Stray {
  constructor() { if (existsSync("stray.broken")) throw new Error("cannot start"); }
  fetch() { return "stray"; }
}`;

function configWith(key: string, route = "/caller") {
  const Caller = { target: "apps.ts:Caller", gracefulShutdownTimeoutS: 300, env: { KEY: key } };
  const Callee = { target: "apps.ts:Callee", gracefulShutdownTimeoutS: 300 };
  const applications = { caller: { route, deployments: { Caller } }, callee: { deployments: { Callee } } };
  return JSON.stringify({ applications });
}

const statusOf = async (url: string) => (await fetch(url)).status;

describe("a server in production", () => {
  let project: Project;
  let serve: ReturnType<typeof startServe>;
  let url: string;

  before(async () => {
    project = new Project({ "apps.ts": APPS, "troupe.json": '{ "http": { "port": 0 } }' });
    await project.json("deploy", "apps.ts:Stray");
  });
  after(async () => {
    await serve?.[Symbol.asyncDispose]();
    await project[Symbol.asyncDispose]();
  });

  it("keeps its front door closed, and is unhealthy, while a restart finds no certificate", async () => {
    await project.json("stop");
    project.write({ "troupe.json": JSON.stringify({ http: { port: 0, tls: { cert: "a.crt", key: "a.key" } } }) });
    const troupe = await project.connect();
    const { health, applications } = await troupe.status();
    assert.equal(health.state, "UNHEALTHY");
    assert.match(health.messages.join(), /front door is closed.*a\.crt/);
    assert.equal(new URL(applications[0]!.url).port, "0");

    project.write({ "troupe.json": '{ "http": { "port": 0 } }' });
    await project.json("deploy");
    assert.equal((await troupe.status()).runtime.impairment, null);
    assert.equal(await statusOf(await troupe.deployments.url("Stray")), 200);
    await troupe.close();
    await project.json("stop");
  });

  it("names what was deployed by hand, and is ready without it", async () => {
    project.write({ "stray.broken": "", "prod.json": configWith("a-literal-secret") });
    serve = startServe(project, "--config", "prod.json");
    url = await serve.ready();
    assert.match(serve.output.stdout, /"Stray" was deployed by hand, and is not in prod\.json.*troupe undeploy Stray/);
    assert.equal(await statusOf(`${url}/-/healthz`), 200);
    await project.json("undeploy", "Stray");
  });

  it("has doctor and --watch read its file, and forgets a secret that has moved into a variable", async () => {
    const { checks } = await project.json("doctor");
    assert.deepEqual([checks[0].name, checks[0].detail], ["prod.json", ""]);

    const watch = project.startCli(["deploy", "--watch"]);
    await until(() => watch.output.stderr.includes("Watching for saves"));
    project.write({ "prod.json": configWith("${env:UNSET_IN_TESTS:}", "/moved") });
    await until(() => watch.output.stdout.includes("/moved"));
    watch.child.kill();
    await watch.ended;
    await until(() => !readFileSync(project.path(".troupe/state.json"), "utf8").includes("a-literal-secret"));
  });

  it("refuses a rollback that would now lead to another route than was confirmed", async () => {
    const client = Client.at(project.root, { role: "program" });
    const preview = await client.control.request("deployments.previewRollback", { name: "caller" });
    const rollBack = (confirmed: object) =>
      client.control.request("deployments.rollback", { name: "caller", confirmed });
    const refusal = await failureOf(rollBack({ ...preview, route: { ...preview.route, to: "/other" } }));
    assert.match(refusal.message, /has changed since you confirmed/);
    await rollBack(preview);
    await client.control.request("deployments.settled", { name: "caller" });
    client.close();
  });

  it("lets a request call another application during a stop, and then ends although requests keep coming", async () => {
    const inFlight = fetch(`${url}/caller`);
    await until(() => serve.output.stdout.includes("caller waits"));
    serve.child.kill("SIGTERM");
    await until(async () => (await statusOf(`${url}/-/healthz`)) === 503);
    const keepAsking = async () => {
      while (serve.child.exitCode === null && serve.child.signalCode === null)
        await statusOf(`${url}/callee`).catch(() => {});
    };
    const traffic = Promise.all([keepAsking(), keepAsking()]);
    project.write({ "caller.open": "" });
    assert.equal(await (await inFlight).text(), "by HTTP and by handle");
    const { code, stdout } = await serve.ended;
    await traffic;
    assert.equal(code, 0);
    assert.match(stdout, /callee stops/);
  });
});
