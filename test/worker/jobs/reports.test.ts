import assert from "node:assert/strict";
import { statSync } from "node:fs";
import type { FailureReport, Troupe } from "troupe";
import { looksSecret } from "../../../runtime/base/secrets";
import { Project } from "../../support/project";

const JOBS = `import { readFile } from "node:fs/promises";
import { writeFileSync } from "node:fs";
import { check } from "./helper";
export function sync(config: { rate: number }) {
  const total = config.rate * 2;
  config.rate = -1;
  for (const step of [7]) check(total + step);
}
export async function later(n: number) {
  const before = n + 1;
  await inner(before);
}
async function inner(value: number) {
  await new Promise((resolve) => setTimeout(resolve));
  const after = [value];
  try { throw new Error("late"); } finally { after.pop(); }
}
export async function rethrown() { try { check(9); } catch (error) { await null; throw error; } }
export function wrapped() { const attempt = 2; try { check(9); } catch (cause) { throw new Error("attempt " + attempt, { cause }); } }
export function primitive() { const why = "just text"; throw why; }
export class Model { size = 3; run(n: number) { throw new Error("method " + n); } }
export async function missing() { const path = "/no/such/file"; await readFile(path); }
export function overflow(): number { return overflow() + 1; }
export function noisy() { for (let i = 0; i < 5000; i++) try { JSON.parse("{"); } catch {} const last = "here"; throw new Error(last); }
export function traps(marker: string) {
  const ran = () => { writeFileSync(marker, ""); return 1; };
  const getter = { get value() { return ran(); }, [Symbol.for("nodejs.util.inspect.custom")]: ran, toJSON: ran };
  const proxy = new Proxy({}, { get: ran, ownKeys: () => (ran(), []), getPrototypeOf: () => (ran(), null) });
  const map = new (class Odd extends Map { get size() { return ran(); } [Symbol.iterator](): any { ran(); } })([["k", proxy]]);
  const heir = Object.create(proxy);
  throw new Error(String([getter, proxy, map, heir].length));
}
export function large() {
  const text = "x".repeat(1e7), numbers = new Float32Array(1e6), cycle: any = { name: "c" }; cycle.self = cycle;
  const wide = Array.from({ length: 1e5 }, (_, i) => ({ i, text, deep: { a: { b: { c: { d: { e: text } } } } } }));
  throw new Error(text.slice(0, 1e5) + [numbers, cycle, wide].length);
}
export function secrets(user: string, password: string) {
  const settings = { apiKey: "sk-12345", maxTokens: 50, url: "postgres://app:pw-67890@db/x", headers: new Map([["Authorization", "Bearer abcdef"]]) };
  const line = user + ":" + password + " " + process.env.SERVICE_TOKEN, env = process.env;
  throw new Error("refused " + line + " in " + env.REGION + Object.keys(settings).length);
}
export const crash = (n: number) => process.kill(process.pid, "SIGKILL");`;

const HELPER = `export const total = 0, value = 0;
export function check(value: number) {
  const total = value * 10;
  if (total > 50) throw Object.assign(new RangeError("too large"), { limit: 50 });
}`;

describe("failure reports", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => (troupe = await (project = new Project({ "jobs.ts": JOBS, "helper.ts": HELPER })).connect()));
  after(() => project[Symbol.asyncDispose]());

  const reportOf = async (name: string, ...args: unknown[]) =>
    (await (await troupe.executor().submit(`jobs.ts:${name}`, ...args)).report())!;
  const valuesOf = (variables) => variables && Object.fromEntries(variables.map(({ name, value }) => [name, value]));
  const framesOf = ({ frames }: Pick<FailureReport, "frames">) =>
    frames.map(({ name, file, line, locals }) => [
      `${name} ${file.slice(project.root.length + 1)}:${line}`,
      valuesOf(locals),
    ]);

  it("hold the error, the arguments as submitted, and each frame's locals under their own names", async () => {
    const report = await reportOf("sync", { rate: 0.5 });
    assert.deepEqual(
      [report.error, valuesOf(report.arguments), report.note],
      [
        { name: "RangeError", message: "too large", fields: [{ name: "limit", value: "50" }] },
        { config: "{ rate: 0.5 }" },
        null,
      ],
    );
    assert.deepEqual(framesOf(report), [
      ["check helper.ts:4", { value: "8", total: "80" }],
      ["sync jobs.ts:7", { step: "7", config: "{ rate: -1 }", total: "1" }],
    ]);
    assert.equal(report.frames[0]!.source!.lines[1], "  const total = value * 10;");
    assert.equal(statSync(project.path(".troupe", "jobs", report.id, "report.json")).mode & 0o77, 0);
  });

  it("hold the values at an asynchronous throw, and say that a waiting caller has none", async () => {
    const report = await reportOf("later", 1);
    assert.deepEqual(framesOf(report), [
      ["inner jobs.ts:16", { value: "2", after: "[2]" }],
      ["later jobs.ts:11", null],
    ]);
    assert.match(
      (await project.cli("job", "report", report.id)).stdout,
      /at later \(jobs\.ts:11:\d+\)[^]*waiting at an await/,
    );
  });

  it("go back to the first throw of an error that is thrown again or wrapped", async () => {
    const origin = ["check helper.ts:4", { value: "9", total: "90" }];
    assert.deepEqual(framesOf(await reportOf("rethrown"))[0], origin);
    const wrapped = await reportOf("wrapped");
    assert.deepEqual([valuesOf(wrapped.frames[0]!.locals).attempt, framesOf(wrapped.causes[0]!)[0]], ["2", origin]);
  });

  it("cover a thrown text, a method, a file's top level, and a job that catches thousands of errors first", async () => {
    assert.deepEqual(framesOf(await reportOf("primitive")), [["primitive jobs.ts:20", { why: '"just text"' }]]);
    assert.deepEqual(framesOf(await reportOf("Model", 1)), [["run jobs.ts:21", { n: "1", this: "Model { size: 3 }" }]]);
    assert.deepEqual(framesOf(await reportOf("noisy")), [["noisy jobs.ts:24", { last: '"here"' }]]);
    project.write({ "top.ts": `import { check } from "./helper";\ncheck(6);\nexport default () => 1;` });
    assert.deepEqual(framesOf((await (await troupe.executor().submit("top.ts")).report())!)[0], [
      "check helper.ts:4",
      { value: "6", total: "60" },
    ]);
  });

  it("say why where there are no locals", async () => {
    const missing = await reportOf("missing");
    const overflow = await reportOf("overflow");
    const crash = await reportOf("crash", 4);
    assert.match(
      `${missing.error.message} ${missing.note}`,
      /ENOENT.*not thrown while a function of yours was running/,
    );
    assert.match(`${overflow.frames[0]!.name} ${overflow.note}`, /^overflow .*no room/);
    assert.match(
      `${crash.error.message} ${crash.arguments[0]!.value} ${crash.note}`,
      /SIGKILL.* 4 There are no frames/,
    );
    const { id } = await project.json("job", "run", "jobs.ts:sync", '{"rate": 1}', "--no-locals", "--detach");
    const off = (await (await troupe.jobs.get(id)).report())!;
    assert.deepEqual(
      [framesOf(off), off.note],
      [
        [
          ["check helper.ts:4", null],
          ["sync jobs.ts:7", null],
        ],
        'There are no local variables, since "captureLocals" was off.',
      ],
    );
  });

  it("run none of the user's getters, traps or hooks", async () => {
    const { getter, proxy, map } = valuesOf((await reportOf("traps", project.path("ran"))).frames[0]!.locals);
    assert.deepEqual(
      [getter, proxy, map, project.has("ran")],
      ["{ value: [Getter], toJSON: [Function ran] }", "[Proxy]", 'Odd(1) { "k" => [Proxy] }', false],
    );
  });

  it("are small however large the values are", async () => {
    const report = await reportOf("large");
    const { text, numbers, cycle } = valuesOf(report.frames[0]!.locals);
    assert.ok(JSON.stringify(report).length < 100_000 && text.endsWith("… (10000000 characters)"));
    assert.deepEqual(
      [/^Float32Array\(1000000\) \[0, .*… 999975 more\]$/.test(numbers), cycle],
      [true, '{ name: "c", self: [Circular] }'],
    );
  });

  it("mask secrets wherever they have gone, and keep the environment out of the state, the status and the log", async () => {
    const env = { SERVICE_TOKEN: "tok-13579", REGION: "moon-base-7" };
    const failed = await project.startCli(["job", "run", "jobs.ts:secrets", "ada", "hunter2", "--detach"], { env })
      .ended;
    const job = await troupe.jobs.get(failed.stdout.trim());
    const report = JSON.stringify(await job.report());
    await project.json("stop");
    const listed = project.read(".troupe/jobs.journal") + JSON.stringify(await troupe.status());
    assert.doesNotMatch(report + listed, /hunter2|pw-67890|Bearer abcdef|tok-13579|sk-12345/);
    assert.doesNotMatch(listed, /moon-base/);
    assert.doesNotMatch((await job.stderr())!, /tok-13579|hunter2/);
    const { settings, line, env: shown } = valuesOf(JSON.parse(report).frames[0].locals);
    assert.deepEqual([line, shown], ['"ada:[masked] $SERVICE_TOKEN"', "[the environment]"]);
    assert.match(
      settings,
      /apiKey: \[masked\],\s+maxTokens: 50,\s+url: "postgres:\/\/app:\[masked\]@db\/x",\s+headers: Map\(1\) \{ "Authorization" => \[masked\] \}/,
    );
  });

  it("mask a secret argument in an array's list, its error, and the report of a job that saved none", async () => {
    project.write({
      "login.ts": `export function login(user: string, password: string) {
        const sent = [[["Authorization", "Bearer zzzzzz"]], "https://x.test/?api_key=yyyyyy"];
        if (user === "quitter") process.exit(3);
        throw new Error("bad login " + password + sent.length);
      }`,
    });
    const jobs = await troupe.executor().mapArray("login.ts:login", ["bob", "quitter"], ["hunter3", "hunter3"]);
    const shown = jobs.map(async (job) => [await job.report(), (await job.exception())!.message, await job.getInfo()]);
    assert.doesNotMatch(
      JSON.stringify(await Promise.all(shown)).replace(/"lines":\[.*?"\]/g, ""),
      /hunter3|zzzzzz|yyyyyy/,
    );
    assert.equal((await jobs[0]!.getInfo()).label, '"bob", [masked]');
  });

  it("keep the name of a DOMException, a message from a getter, and the failure of an error whose getter throws", async () => {
    project.write({
      "odd.ts": `export const aborted = () => AbortSignal.abort().throwIfAborted();
      export function tricky() { throw Object.defineProperty(new Error("the real one"), "name", { get() { throw new Error("blew"); } }); }
      export function computed() { throw Object.defineProperty(new Error(), "message", { get: () => "expected a number" }); }`,
    });
    const [aborted, tricky, computed] = await troupe
      .executor()
      .submitArray(["odd.ts:aborted", "odd.ts:tricky", "odd.ts:computed"]);
    assert.equal((await computed!.report())!.error.message, "expected a number");
    assert.match((await aborted!.exception())!.message, /AbortError: This operation was aborted/);
    assert.match((await tricky!.exception())!.message, /the real one/);
  });

  it("tell secrets from the words of everyday work", () => {
    assert.deepEqual(
      ["DB_PASSWORD", "accessToken", "x-api-key", "clientSecret2", "privateKey", "GITHUB_TOKEN", "pwd"].filter(
        (name) => !looksSecret(name),
      ),
      [],
    );
    assert.deepEqual(["tokens", "tokenizer", "passed", "author", "key", "PWD", "bypass"].filter(looksSecret), []);
  });
});
