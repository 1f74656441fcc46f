import assert from "node:assert/strict";
import { choicesOf, optionText, readOption } from "../../extension/commands/prompts/option-text";
import { actorOptions } from "../../runtime/contracts/actors/options";
import { batcherOptions } from "../../runtime/contracts/batchers/options";
import { stageOptions } from "../../runtime/contracts/data/options";
import { deploymentOptions } from "../../runtime/contracts/deployments/options";

describe("options as text", () => {
  const options = {
    ...stageOptions.options,
    ...batcherOptions.options,
    ...actorOptions.options,
    ...deploymentOptions.options,
  };
  const read = (name: keyof typeof options, text: string, current?: unknown) =>
    readOption(name, options[name], text, current);

  it("reads JSON, and bare text where the option takes text", () => {
    assert.deepEqual(read("maxRestarts", " -1"), { value: -1 });
    assert.deepEqual(read("version", "12"), { value: "12" });
    assert.deepEqual(read("numReplicas", "auto"), { value: "auto" });
    assert.deepEqual(read("autoscaling", '{"maxReplicas": 3}'), { value: { maxReplicas: 3 } });
  });

  it("says what is wrong in the words of the option's own check", () => {
    assert.match(read("maxRestarts", "many").problem!, /"maxRestarts" must be a whole number/);
    assert.match(read("autoscaling", '{"maxReplica": 3}').problem!, /maxReplicas/);
    assert.match(read("userConfig", "{a: 1}").problem!, /not valid JSON at column 2/);
  });

  it("clears an option for an empty answer, unless it is required", () => {
    assert.deepEqual(read("env", " ", { A: "1" }), { value: undefined });
    assert.deepEqual(read("envFile", " ", "a.env"), { value: undefined });
    assert.match(read("batchSize", "").problem!, /"batchSize"/);
  });

  it("lists the values of a boolean and of an enum", () => {
    assert.deepEqual(choicesOf(options.durable), [true, false]);
    assert.deepEqual(choicesOf(options.lifetime), ["owned", "detached"]);
    assert.equal(choicesOf(options.env), undefined);
  });

  it("masks secrets, and keeps them through an edit beside them", () => {
    const env = { API_KEY: "hunter2", DB: "pg://me:hunter2@db/x", MODE: "a" };
    const text = optionText(options.env, env);
    assert.doesNotMatch(text, /hunter2/);
    assert.deepEqual(read("env", text.replace('"a"', '"b"'), env), { value: { ...env, MODE: "b" } });
    assert.deepEqual(read("env", '{"API_KEY": "new"}', env), { value: { API_KEY: "new" } });
  });

  it("never takes a stand-in for a value", () => {
    const env = { API_KEY: "hunter2", DB: "pg://me:hunter2@db/x" };
    assert.match(read("env", '{"OTHER_KEY": "[masked 3]"}', env).problem!, /Type the whole value/);
    assert.match(read("version", "[masked]").problem!, /Type the whole value/);
    assert.deepEqual(read("env", '{"DB": "pg://me:[masked 2]@other/x"}', env), {
      value: { DB: "pg://me:hunter2@other/x" },
    });
  });

  it("keeps what JSON cannot carry", () => {
    const args = [new Date(0), 1n, NaN, 1];
    assert.equal(optionText(options.args, args), '["[kept Date]","[kept bigint]","[kept NaN]",1]');
    assert.deepEqual(read("args", '["[kept Date]","[kept bigint]","[kept NaN]",2]', args), {
      value: [new Date(0), 1n, NaN, 2],
    });
  });
});
