import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "../../runtime/sdk/client";
import { actorSetupOf, registerSuccessor } from "../../runtime/sdk/tools/actors";
import { argumentsOf, submitDeployment, updateDeployment } from "../../runtime/sdk/tools/deployments";
import { Project } from "../support/project";
import { until } from "../support/wait";

const ECHO = `
  export class Echo {
    config: unknown;
    args: unknown[];
    constructor(...args: unknown[]) { this.args = args; }
    reconfigure(config: unknown) { this.config = config; }
    seen() { return { args: this.args, config: this.config, key: process.env.KEY }; }
    fetch() { return Response.json(this.seen()); }
  }`;

const SECRET_USES = { target: "${env:FILE:echo.ts}:Echo", args: ["${env:PHRASE}"], env: { KEY: "k-${env:PHRASE}" } };
const CONFIG = {
  applications: {
    api: {
      route: "/${env:PLACE}",
      deployments: {
        Echo: { ...SECRET_USES, userConfig: { phrase: "${env:PHRASE}" }, numReplicas: "${env:COUNT}" },
      },
    },
  },
  actors: { echo: SECRET_USES },
  batchers: { rows: { batchSize: "${env:COUNT}" } },
  clusters: { lab: { type: "local", setup: ["export KEY=${env:PHRASE}"] } },
  http: { port: "${env:ANY_PORT:0}" },
};

const FIRST = { PHRASE: "first-phrase-of-test", PLACE: "one", COUNT: "1" };
const SECOND = { PHRASE: "second-phrase-of-test", PLACE: "two", COUNT: "2" };
const NAMES = { application: "api", deployment: "Echo" };

describe("placeholders in troupe.json", () => {
  let project: Project;
  let client: Client;

  before(() => {
    project = new Project({ "echo.ts": ECHO, "troupe.json": JSON.stringify(CONFIG, undefined, 1) });
  });
  after(async () => {
    client.close();
    await project[Symbol.asyncDispose]();
  });

  /** Starts a runtime with these variables, in place of the one that runs. */
  async function restart(env: object) {
    client?.close();
    await project.cli("stop");
    const { code, stderr } = await project.startCli(["start"], { env }).ended;
    assert.equal(code, 0, stderr);
    client = Client.at(project.root, { role: "program" });
  }

  const status = () => client.control.request("status.get", {});
  const definition = async () => (await client.control.request("deployments.definition", { name: "api" }))!;

  async function answer() {
    const { application } = await client.control.request("deployments.settled", { name: "api" });
    return (await fetch(application.url)).json();
  }

  function seenWith({ PHRASE }: typeof FIRST) {
    return { args: [PHRASE], config: { phrase: PHRASE }, key: `k-${PHRASE}` };
  }

  /** Base 64 has three spellings of a text, depending on where it begins. */
  async function assertNoSecret({ PHRASE }: typeof FIRST) {
    const files = readdirSync(project.path(".troupe"), { recursive: true, withFileTypes: true });
    const stored = files.filter((file) => file.isFile()).map((file) => join(file.parentPath, file.name));
    const texts = stored.map((file) => [file, readFileSync(file, "latin1")]);
    texts.push(["the status", JSON.stringify(await status())], ["the definition", JSON.stringify(await definition())]);
    const encoded = [0, 1, 2].map((skip) => Buffer.from(PHRASE.slice(skip, skip + 15)).toString("base64"));
    for (const [place, text] of texts) assert.ok(![PHRASE, ...encoded].some((form) => text!.includes(form)), place);
  }

  it("refuses a deploy for a variable that only the command has, and lets other commands work", async () => {
    await restart({});
    const { code, stderr } = await project.startCli(["deploy"], { env: FIRST }).ended;
    assert.equal(code, 1);
    assert.match(stderr, /troupe\.json:4:4: "applications.api.route" needs the variable PLACE, which is not set/);
    assert.match(stderr, /"troupe stop"[^]*Nothing was applied/);
    assert.deepEqual((await status()).applications, []);

    await submitDeployment(client, "echo.ts:Echo", {
      name: "literal",
      args: ["${env:PHRASE}"],
      env: { KEY: "${env:PHRASE}" },
    });
  });

  it("gives the values to the code, and to nothing that is stored or shown", async () => {
    await restart(FIRST);
    const { code, stderr } = await project.startCli(["deploy"], { env: { PLACE: "elsewhere" } }).ended;
    assert.equal(code, 0, stderr);
    assert.match(stderr, /value of PLACE was not used.*"troupe stop"/);
    assert.deepEqual(await answer(), seenWith(FIRST));
    assert.deepEqual(await project.json("actor", "call", "echo", "seen"), {
      args: [FIRST.PHRASE],
      key: `k-${FIRST.PHRASE}`,
    });
    await assertNoSecret(FIRST);
  });

  it("leaves alone such text where it has not come from the file", async () => {
    const { application } = await client.control.request("deployments.settled", { name: "literal" });
    assert.deepEqual(await (await fetch(application.url)).json(), { args: ["${env:PHRASE}"], key: "${env:PHRASE}" });
    await client.control.request("deployments.delete", { name: "literal" });
  });

  it("keeps the placeholders through a redeploy, a reload and a new registration", async () => {
    await client.control.request("deployments.redeploy", { name: "api" });
    project.write({ "echo.ts": `${ECHO}\nexport const edited = true;` });
    await client.control.request("actors.reload", { actor: { name: "echo", namespace: "default" } });
    const former = (await status()).actors[0]!;
    await client.control.request("actors.kill", { actor: { id: former.id }, noRestart: true });
    const { args, options } = await actorSetupOf(client, former);
    assert.deepEqual(args, ["${env:PHRASE}"]);
    await registerSuccessor(client, former, "echo.ts:Echo", { args, options: { ...options, name: "echo" } });
    await assertNoSecret(FIRST);
  });

  it("says what cannot start under a runtime that lacks a variable", async () => {
    await restart({});
    const { isRunning, application } = await client.control.request("deployments.settled", { name: "api" });
    assert.equal(isRunning, false);
    assert.match(application.deployments[0]!.message, /needs the variable PHRASE.*"troupe stop"/);
    await until(async () => /needs the variable PHRASE/.test((await status()).actors[0]!.impairment?.message ?? ""));
    await until(async () => /needs the variable COUNT/.test((await status()).batchers[0]!.impairment?.message ?? ""));
    await assert.rejects(client.control.request("deployments.redeploy", { name: "api" }), /needs the variable PHRASE/);
  });

  it("uses other values after a restart, without a deploy", async () => {
    await restart(SECOND);
    assert.deepEqual(await answer(), seenWith(SECOND));
    assert.deepEqual((await project.json("actor", "call", "echo", "seen")).args, [SECOND.PHRASE]);
    const { applications, batchers } = await status();
    assert.equal(applications[0]!.route, "/two");
    assert.equal(applications[0]!.deployments[0]!.replicas.length, 2);
    assert.equal(batchers[0]!.batchSize, 2);
  });

  it("keeps the placeholders of what a scaling or an edit leaves alone", async () => {
    await client.control.request("deployments.scale", { ...NAMES, numReplicas: 1 });
    const [shown] = (await definition()).deployments;
    const args = ["${env:TYPED}", ...argumentsOf(client, shown)];
    const env = { ...shown.given.env, OTHER: "1" };
    await updateDeployment(client, NAMES, { target: "echo.ts:Echo", args, options: { env } });
    assert.deepEqual(await answer(), { ...seenWith(SECOND), args: ["${env:TYPED}", SECOND.PHRASE] });
    await assertNoSecret(SECOND);

    await restart({ ...FIRST, COUNT: "3" });
    assert.deepEqual(await answer(), { ...seenWith(FIRST), args: ["${env:TYPED}", FIRST.PHRASE] });
    assert.equal((await status()).applications[0]!.deployments[0]!.targetReplicas, 1);
  });

  it("rolls back to a version's placeholders, and not to the values that they had", async () => {
    await client.control.request("deployments.rollback", { name: "api" });
    assert.deepEqual(await answer(), seenWith(FIRST));
    assert.equal((await status()).applications[0]!.route, "/one");
    await assertNoSecret(FIRST);
  });
});
