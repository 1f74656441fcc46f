import assert from "node:assert/strict";
import { dataArguments, pipelineOptions, problemOfOptions } from "../../extension/commands/data/pipeline-options";
import { createProgram } from "../../runtime/cli/program";
import type { DataFlags } from "../../runtime/contracts/data/command";

const dataCommandOf = ({ program } = createProgram()) => program.commands.find((each) => each.name() === "data")!;

describe("the options of Run Pipeline", () => {
  it("cover every flag of troupe data that has no prompt", () => {
    const covered = [...Object.keys(pipelineOptions.options), "out", "map", "args", "batchSize", "cluster", "dryRun"];
    const flags = dataCommandOf().options.map((option) => option.attributeName());
    assert.deepEqual(
      flags.filter((name) => !covered.includes(name)),
      [],
    );
  });

  it("reach the command as they were given", () => {
    const flags: DataFlags = {
      out: "-out file.csv",
      map: "a.ts:A",
      args: [{ a: "b,c" }],
      shuffle: 5,
      seed: -1,
      limit: 0,
      memoryGb: 0.5,
      priority: "low",
      onError: "retry",
      retries: -1,
      backoffInitialS: 0.5,
      backoffMaxS: 30,
      rate: 0.5,
      inFlight: 10,
      timeoutS: 2.5,
      envFile: "keys/a b.env",
      delimiter: "\t",
      quotes: false,
      header: false,
      keepBlankLines: true,
      columns: ["a", "b c"],
      nullValues: ["NA"],
      types: { a: "text", "b=c": "date" },
    };
    const created = createProgram();
    const command = dataCommandOf(created).action(() => {});
    const inputs = ["--odd.csv", "b/*.csv"];
    created.program.parse(dataArguments({ inputs, flags, cwd: "", namespace: "n" }, "--no-resume"), { from: "user" });
    assert.deepEqual([command.args, command.opts()], [inputs, { ...flags, resume: false }]);
    assert.equal(created.context.namespace, "n");
  });

  it("are refused where the command would refuse or misread them", () => {
    assert.match(problemOfOptions({ seed: 1 })!, /set "shuffle" too/);
    assert.match(problemOfOptions({ columns: ["a,b"] })!, /comma/);
    assert.match(problemOfOptions({ types: {} })!, /empty/);
    assert.equal(problemOfOptions({ seed: 1, shuffle: 2, types: "text" }), undefined);
  });
});
