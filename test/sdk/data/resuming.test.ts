import assert from "node:assert/strict";
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Project, REPOSITORY } from "../../support/project";
import { ascending, collect, jsonLines, range, withWarnings } from "../../support/rows";
import { GATE } from "../../support/sources";
import { until } from "../../support/wait";

const ROWS = 40_000;
const REVIEWS = `id,text\n${range(0, ROWS)
  .map((id) => `${id},"review\n${id}"\n`)
  .join("")}`;

/** Notes each row that it is given. Files in the project make it die once, throw, or wait. */
const SCORE = `import { appendFileSync, existsSync, rmSync } from "node:fs";
import { gate } from "./gate";
export async function score(rows) {
  const has = (id) => rows.some((row) => row.id === id);
  if (has(10_000) && existsSync("die")) { rmSync("die"); process.kill(process.pid, "SIGKILL"); }
  if (has(30_000) && existsSync("wait")) await gate("row");
  appendFileSync("calls.log", rows.map(({ id }) => id + "\\n").join(""));
  return rows.map(({ id, text }) => ({ id, score: text.length }));
}
`;

const COMMAND = ["data", "reviews.csv", "--map", "score.ts:score", "--batch-size", "100", "--out", "scored.jsonl"];
const EXPECTED = range(0, ROWS).map((id) => ({ id, score: `review\n${id}`.length }));

function setUp(files = {}) {
  const project = new Project({ "reviews.csv": REVIEWS, "score.ts": SCORE, "gate.ts": GATE, ...files });
  /** The rows that have been scored since this was last asked. */
  const scored = () => {
    const ids = jsonLines(project.read("calls.log"));
    rmSync(project.path("calls.log"));
    return ascending(ids);
  };
  /** Starts the command, and resolves when it has saved all that comes before the block at the gate. */
  const startAndHold = async (...flags: string[]) => {
    project.write({ wait: "" });
    const run = project.startCli([...COMMAND, ...flags]);
    await until(() => project.has("row.reached") && project.has(".scored.jsonl.partial/journal"));
    await until(
      () =>
        (project.read(".scored.jsonl.partial/journal").match(/(?<="rows":)\d+/g) ?? []).reduce(
          (sum, rows) => sum + Number(rows),
          0,
        ) > 25_000,
    );
    rmSync(project.path("wait"));
    return run;
  };
  return Object.assign(project, { scored, startAndHold });
}

describe("an interrupted write", () => {
  it("survives a dead worker, stops at a bad row, and then does only what is missing", async () => {
    await using project = setUp({
      "reviews.csv": REVIEWS.replace('\n35000,"review\n35000"', "\n35000,"),
      die: "",
      "scored.jsonl": "the old file",
    });
    const error = await project.error(...COMMAND);
    assert.match(
      error.message,
      /^reviews\.csv:70002: score threw TypeError: .*\(score\.ts:8:\d+\)\n.*run again to resume/,
    );
    assert.deepEqual(
      [error.code, project.has("die"), project.read("scored.jsonl")],
      ["ROW_FAILED", false, "the old file"],
    );
    assert.deepEqual(jsonLines(project.read("scored.jsonl.errors.jsonl"))[0].row, { id: 35_000, text: null });
    const [failed] = (await project.json("status")).pipelines;
    assert.deepEqual([failed.state, failed.failures[0].place], ["FAILED", "reviews.csv:70002"]);
    project.scored();

    project.write({ "reviews.csv": REVIEWS });
    const { rows, resumedRows, failedRows } = await project.json(...COMMAND);
    assert.ok(resumedRows > 35_000 - 4096, `It resumed after ${resumedRows} rows.`);
    assert.deepEqual([rows, failedRows, project.scored()], [ROWS, 0, range(resumedRows, ROWS)]);
    assert.deepEqual(jsonLines(project.read("scored.jsonl")), EXPECTED);
    assert.deepEqual(
      readdirSync(project.root).filter((name) => name.includes("scored")),
      ["scored.jsonl"],
    );
    assert.deepEqual(
      (await project.json("status")).pipelines.map(({ state }) => state),
      ["DONE"],
    );
  });

  it("resumes after kill -9 of its program, which was the only one allowed to write the file", async () => {
    await using project = setUp();
    const { child, ended } = await project.startAndHold();
    assert.equal((await project.error(...COMMAND)).code, "OUTPUT_BUSY");
    await using other = new Project({ "a.jsonl": "1\n" });
    assert.equal((await other.error("data", "a.jsonl", "--out", project.path("scored.jsonl"))).code, "OUTPUT_BUSY");
    child.kill("SIGKILL");
    await ended;
    await until(async () => /program ended/.test((await project.json("status")).pipelines[0]?.message));
    assert.ok(!project.has("scored.jsonl"));
    assert.ok((await project.json(...COMMAND, "--concurrency", "3", "--batch-size", "77")).resumedRows > 25_000);
    assert.deepEqual(jsonLines(project.read("scored.jsonl")), EXPECTED);
  });

  it("goes on by itself when the runtime is killed", async () => {
    await using project = setUp();
    const { ended } = await project.startAndHold();
    await project.killRuntime();
    assert.equal((await ended).code, 0);
    assert.deepEqual(jsonLines(project.read("scored.jsonl")), EXPECTED);
  });

  it("shows its progress, ends at Ctrl+C, and redoes all from the first input that has changed", async () => {
    await using project = setUp();
    const { child, ended } = await project.startAndHold();
    const running = await until(async () =>
      (await project.json("status")).pipelines.find(({ rowsIn }) => rowsIn > 25_000),
    );
    assert.ok(running.fraction > 0.5 && running.fraction < 0.8 && running.remainingS > 0, JSON.stringify(running));
    assert.match(
      (await project.cli("status")).stdout,
      /reviews\.csv → scored\.jsonl +RUNNING +\d+% · [\d,]+ rows · [\d,.]+ rows\/s · .* left/,
    );
    child.kill("SIGINT");
    assert.equal((await ended).code, 130);
    assert.equal((await project.json("status")).pipelines[0].state, "CANCELLED");

    project.write({
      "reviews.csv": REVIEWS.replace("review\n20000", "edit\n20000"),
      "score.ts": `${SCORE}export const added = 1;`,
    });
    const { resumedRows, warnings } = await project.json(...COMMAND);
    assert.ok(resumedRows > 20_000 - 4096 && resumedRows <= 20_000);
    assert.match(warnings.join(), /an earlier version of the code/);
    assert.deepEqual(jsonLines(project.read("scored.jsonl")), EXPECTED.with(20_000, { id: 20_000, score: 10 }));
  });

  for (const [input, output, shuffle] of [
    ["in.jsonl.gz", "out.parquet"],
    ["in.parquet", "out.csv.gz"],
    ["items", "out.csv"],
    ["in-*.jsonl", "out.jsonl", true],
  ] as const) {
    it(`resumes from ${input} into ${output}${shuffle ? ", shuffled" : ""}, and keeps the rows that it had skipped`, async () => {
      const rows = range(0, 9000).map((n) => ({ n }));
      const lines = (part: object[]) => `${part.map((row) => JSON.stringify(row)).join("\n")}\n\n\n`;
      await using project = new Project({
        "in.jsonl.gz": gzipSync(lines(rows)),
        "in-1.jsonl": lines(rows.slice(0, 100)),
        "in-2.jsonl": lines(rows.slice(100)),
      });
      const { data } = await project.connect();
      await data.from(rows).write(project.path("in.parquet"));
      const source = input === "items" ? data.from(rows) : data.read(project.path(input));
      const write = async (failAt: number, options = {}) => {
        let calls = 0;
        const dataset = (shuffle ? source.shuffle({ shuffleBufferMinSize: 500 }) : source)
          .filter(({ n }) => n !== 3 || assert.fail("bad"), { onError: "skip" })
          .map((row) => (++calls === failAt ? assert.fail("stop") : row));
        return { ...(await withWarnings(() => dataset.write(project.path(output), options))).value, calls };
      };
      await assert.rejects(write(8000), /stop/);
      const { resumedRows, calls, failedRows } = await write(0);
      assert.ok(resumedRows > 50 && calls <= 9000 - resumedRows, `${resumedRows} were resumed, and ${calls} done.`);
      const written = (await collect(data.read(project.path(output)))).map(({ n }) => n);
      assert.deepEqual([shuffle ? ascending(written) : written, failedRows], [range(0, 9000).toSpliced(3, 1), 1]);

      await assert.rejects(write(8000), /stop/);
      assert.equal((await write(0, { resume: false })).calls, 8999);
    });
  }

  it("starts over for other stages, and leaves nothing behind if it had done nothing", async () => {
    await using project = new Project();
    const rows = (await project.connect()).data.from(range(0, 500));
    const path = project.path("out", "a.jsonl");
    await assert.rejects(rows.map((n) => (n < 400 ? -n : assert.fail())).write(path));
    const { value, warnings } = await withWarnings(() => rows.filter(() => true).write(path));
    assert.deepEqual([value.resumedRows, jsonLines(project.read("out/a.jsonl"))], [0, range(0, 500)]);
    assert.match(warnings, /Starting over/);
    await assert.rejects(rows.map(() => {}).write(project.path("out", "b.jsonl")));
    await assert.rejects(rows.write(project.path("out", "b.xlsx")), /cannot tell how to write/);
    assert.deepEqual(readdirSync(project.path("out")), ["a.jsonl"]);
  });
});

describe("troupe data", () => {
  it("converts and shuffles with no program, and takes options for reading", async () => {
    await using project = new Project({
      "a.dat": range(0, 100)
        .map((n) => `${n}|0${n}\n`)
        .join(""),
    });
    const reading = ["--format", "csv", "--no-header", "--columns", "n,code", "--types", "code=number"];
    const shuffled = async (seed: string) => {
      await project.json(
        "data",
        "a.dat",
        ...reading,
        "--shuffle",
        "50",
        "--seed",
        seed,
        "--limit",
        "90",
        "--out",
        "b.jsonl",
      );
      return jsonLines(project.read("b.jsonl")).map(({ code }) => code);
    };
    const first = await shuffled("1");
    assert.deepEqual([ascending(first), await shuffled("1")], [range(0, 90), first]);
    assert.notDeepEqual(await shuffled("2"), first);
    assert.match((await project.cli("data", "b.jsonl", "--out", "c.csv")).stdout, /^Wrote 90 rows to c\.csv in /);
    assert.equal((await project.error("data", "b.jsonl", "--out", "c.csv", "--seed", "1")).exitCode, 2);
  });
});

describe("the pipeline example", () => {
  it("scores the reviews of both files, and skips the one without text", async () => {
    await using project = new Project();
    cpSync(join(REPOSITORY, "examples", "pipeline"), project.root, {
      recursive: true,
      filter: (path) => !path.includes(".troupe"),
    });
    const { stdout, stderr } = await project.cli("run", "main.ts");
    assert.match(stdout, /Scored 8 reviews, and skipped 1\..*'0008' +│ +1\.5 +│ +-3 /s, stderr);
  });
});
