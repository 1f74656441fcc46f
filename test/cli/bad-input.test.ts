import assert from "node:assert/strict";
import { Project } from "../support/project";
import { COUNTER, service } from "../support/sources";

describe("bad input on the command line", () => {
  let project: Project;
  let atFirst: unknown;
  const running = async () => {
    const { applications, actors, batchers, jobs } = await project.json("status");
    return { applications, actors: actors.filter(({ state }) => state !== "DEAD"), batchers, jobs };
  };

  before(async () => {
    project = new Project({
      "counter.ts": COUNTER,
      "service.ts": service("v1"),
      "syntax.ts": "export class A {\n  m() { return 1 +; }\n}\n",
      "unclosed.ts": "export function f() {\n  return 1;\n",
      "imports.ts": '\nimport "./nowhere";\nexport class A {}\n',
      "loading.ts": "export class A {}\nthrow new TypeError('at the top');\n",
      "exits.ts": "export class A {}\nconsole.log('last words');\nprocess.exit(4);\n",
      "kinds.ts": "export function fn() {}\nexport const n = 1;\nexport class Odd { static options = { evn: {} }; }\n",
      "rows.jsonl": '{"a": 1}\n{"a": oops}\n',
    });
    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits");
    await project.json("deploy", "service.ts:Service");
    await project.json("batcher", "create", "rows", "--batch-size", "2");
    atFirst = await running();
  });
  after(() => project[Symbol.asyncDispose]());

  function check(command: string, code: string, message: RegExp) {
    it(`${command} gives ${code}`, async () => {
      const error = await project.error(...command.split(" "));
      assert.deepEqual([error.code, error.exitCode], [code, code === "USAGE" ? 2 : 1], error.message);
      assert.match(error.message, message);
    });
  }

  check("actor register missing.ts:A --name a", "FILE_NOT_FOUND", /no file missing\.ts/);
  check(
    "actor register counter.ts:Countr --name a",
    "EXPORT_NOT_FOUND",
    /no export "Countr". It exports Broken, Counter/,
  );
  check("actor register counter.ts --name a", "EXPORT_NOT_FOUND", /no default export/);
  check("actor register counter.ts: --name a", "INVALID_TARGET", /path\/file.ts:Export/);
  check("actor register syntax.ts:A --name a", "COMPILE_FAILED", /syntax\.ts:2:19: Unexpected ";"/);
  check("actor register imports.ts:A --name a", "COMPILE_FAILED", /imports\.ts:2:8: Could not resolve/);
  check("actor register loading.ts:A --name a", "LOAD_FAILED", /TypeError: at the top \(loading\.ts:2:7\)/);
  check("actor register exits.ts:A --name a", "LOAD_FAILED", /exited with code 4.*\nlast words/);
  check(
    "actor register counter.ts:Broken --name a",
    "ACTOR_DIED",
    /constructor threw Error: no database \(counter\.ts:12:25\)/,
  );
  check("actor register kinds.ts:fn --name a", "INVALID_TARGET", /not a class/);
  check(
    "actor register kinds.ts:Odd --name a",
    "INVALID_ARGUMENT",
    /"static options" of kinds.ts:Odd.*did you mean "env"/,
  );
  check("actor register counter.ts:Counter --name hits", "ACTOR_ALREADY_EXISTS", /"hits" is already running/);
  check("actor register counter.ts:Counter --name a --args [1,", "USAGE", /not valid JSON/);
  check("actor register counter.ts:Counter --name a --args 5", "USAGE", /must be in brackets/);
  check("actor register counter.ts:Counter", "USAGE", /--name/);
  check("actor call hit add 1", "ACTOR_NOT_FOUND", /Did you mean "hits"/);
  check("actor call hits ad 1", "METHOD_NOT_FOUND", /Did you mean "add"/);
  check("actor call hits constructor", "METHOD_NOT_FOUND", /no method "constructor"/);
  check("actor call hits add 12345678901234567891", "USAGE", /would be rounded/);
  check("actor kill nobody", "ACTOR_NOT_FOUND", /"nobody"/);
  check("deploy syntax.ts:A --name Service", "COMPILE_FAILED", /syntax\.ts:2/);
  check("deploy kinds.ts:n", "INVALID_TARGET", /cannot be deployed/);
  check("deploy service.ts:Service --replicas 0", "USAGE", /at least 1/);
  check("deploy service.ts:Service --route api", "INVALID_ARGUMENT", /"route" must start with "\/"/);
  check("deploy service.ts:Service --name a#b", "INVALID_ARGUMENT", /must not contain "#"/);
  check("deploy service.ts:Service --name other --route /Service", "ROUTE_TAKEN", /belongs to application "Service"/);
  check("undeploy Servise", "APPLICATION_NOT_FOUND", /Did you mean "Service"/);
  check("batcher create rows --batch-size 3", "BATCHER_CONFLICT", /size of 2, not 3/);
  check("batcher add rows rows.jsonl", "BAD_DATA", /rows\.jsonl:2: .*at column 7/);
  check("batcher add rows missing.jsonl", "FILE_NOT_FOUND", /missing\.jsonl/);
  check("batcher next other", "BATCHER_NOT_FOUND", /Create it first/);
  check("job run unclosed.ts:f", "COMPILE_FAILED", /unclosed\.ts:3:1: Unexpected end of file/);
  check("job run kinds.ts:other", "EXPORT_NOT_FOUND", /no export "other"/);
  check("job run kinds.ts:fn --executor moon", "SUBMISSION_FAILED", /no cluster "moon"/);
  check("job result ../x", "JOB_NOT_FOUND", /no job "..\/x"/);
  check("logs nothing", "LOG_NOT_FOUND", /Nothing is called "nothing"/);
  check("stauts", "USAGE", /Did you mean status/);
  check("status --workspace nowhere", "INVALID_ARGUMENT", /not a folder/);

  it("has changed nothing that was running", async () => assert.deepEqual(await running(), atFirst));
});
