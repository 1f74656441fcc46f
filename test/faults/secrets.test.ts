import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { Project } from "../support/project";
import { until } from "../support/wait";

const SECRETS = {
  dotenv: "from/dotenv+9f8e7d6c",
  plainName: "plainly-named-1a2b3c",
  environment: "from-the-environment-77",
  envFile: "from-another-file-42",
  password: "db-password-5150",
  selfLoaded: "loaded-by-the-code-13",
};

const FILES = {
  ".env": `API_TOKEN=${SECRETS.dotenv}\nWEBHOOK=${SECRETS.plainName}\nDATABASE=postgres://app:${SECRETS.password}@db/app\n`,
  ".env.local": `LOCAL_KEY=${SECRETS.selfLoaded}\n`,
  "other.env": `OTHER=${SECRETS.envFile}\n`,
  "rows.jsonl": '{"region":"plainly-named-1a2b3c"}\n',
  "leaky.ts": `
    import { readFileSync } from "node:fs";
    function leak(files = [".env", ".env.local"]) {
      const { SERVICE_SECRET, OTHER } = process.env;
      const values = files.flatMap((file) => readFileSync(file, "utf8").trim().split("\\n")).map((line) => line.split("=")[1]);
      const text = [...values, encodeURIComponent(values[0]), new URL(values[2]).password, SERVICE_SECRET, OTHER].join(" ");
      const cause = Object.assign(new Error(text), { request: { url: new URL("https://api.invalid/" + values[1]), text } });
      return new Error("could not reach " + text, { cause: new AggregateError([cause], text, { cause }) });
    }
    export class Throws { static options = { envFile: "other.env" }; onStart() { throw leak(); } fetch() {} }
    export class Crashes { crash() { setTimeout(() => { throw leak(); }); } }
    export class Handler { fetch() { throw leak(); } }
    export function fails() { throw leak(); }
    export function signs(row) { return { ...row, signature: process.env.SERVICE_SECRET }; }`,
};

function assertClean(where: string, text: string) {
  const forms = [...Object.values(SECRETS), encodeURIComponent(SECRETS.dotenv)];
  assert.deepEqual([where, forms.filter((secret) => text.includes(secret))], [where, []]);
}

describe("secrets from dotenv files and the environment", () => {
  it("reach no record, status, check, runtime log, file of failed rows or HTTP response", async () => {
    await using project = new Project(FILES);
    const cli = async (...args: string[]) => {
      const { stdout, stderr } = await project.startCli(args, { env: { SERVICE_SECRET: SECRETS.environment } }).ended;
      return stdout + stderr;
    };
    const refusal = await cli("--json", "actor", "register", "leaky.ts:Throws", "--name", "a");
    assert.match(refusal, /could not reach \$API_TOKEN/);
    assertClean("the refusal", refusal);

    const troupe = await project.connect();
    const crashing = await troupe.actors.spawn("leaky.ts:Crashes", { name: "b" });
    await crashing.crash!();
    await until(async () => (await troupe.status()).actors.find(({ name }) => name === "b")?.state === "DEAD");
    await assert.rejects(troupe.deployments.deploy("leaky.ts:Throws", { maxConstructorRetryCount: 1 }));
    await troupe.deployments.deploy("leaky.ts:Handler");
    const response = await fetch(await troupe.deployments.url("Handler"));
    const body = await response.text();
    assert.match(`${response.status} ${body}`, /^500 could not reach \$API_TOKEN/);
    assertClean("the response", body);

    await cli("job", "run", "leaky.ts:fails");
    project.write({
      "program.ts": `
        import { connect } from "troupe";
        const rows = (await connect()).data.read("rows.jsonl").map("leaky.ts:signs");
        await rows.map("leaky.ts:fails", { onError: "skip" }).write("out.jsonl");`,
    });
    await cli("run", "program.ts");
    const { row, error } = JSON.parse(project.read("out.jsonl.errors.jsonl"));
    assertClean("the failed row's error", JSON.stringify(error));
    assert.deepEqual(row, { region: SECRETS.plainName, signature: "$SERVICE_SECRET" });
    if (process.platform !== "win32") assert.equal(statSync(project.path("out.jsonl.errors.jsonl")).mode & 0o077, 0);

    const status = await cli("status", "--json");
    assert.equal(JSON.parse(status).jobs[0].state, "FAILED");
    assertClean("the status", status);
    assertClean("the doctor", await cli("doctor"));
    assertClean("the report", await cli("job", "report", "job-1"));
    assertClean("the result", await cli("--json", "job", "result", "job-1"));
    await cli("stop");
    const records = readdirSync(project.path(".troupe")).filter((name) => /^(state\.json|jobs\.journal)/.test(name));
    for (const name of [...records, "logs/runtime.log"]) assertClean(name, project.read(`.troupe/${name}`));
  });
});
