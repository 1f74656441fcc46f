import assert from "node:assert/strict";
import * as z from "zod/mini";
import { configJsonSchema } from "../../runtime/contracts/config";
import { shufflingBatcherOptions } from "../../runtime/contracts/data/batching-options";
import { batchStageOptions, runOptions } from "../../runtime/contracts/data/options";
import { readOptions } from "../../runtime/contracts/data/read-options";
import { batchOptions, deploymentOptions } from "../../runtime/contracts/deployments/options";
import { callOptions } from "../../runtime/contracts/options/common";
import { option, optionSet, required } from "../../runtime/contracts/options/option-set";
import { oneOf, trueOrFalse, wholeNumber } from "../../runtime/contracts/options/schemas";
import { remoteOptions } from "../../runtime/contracts/pool/options";

const base = optionSet({
  name: "Base",
  options: { size: required(wholeNumber(1), "Rows."), loud: option(trueOrFalse, "Shouts.", { default: true }) },
});
const greeting = optionSet({
  extends: [base],
  options: {
    times: option(wholeNumber(0), "How often.", { default: 20_000, note: "or more at night" }),
    tone: option(oneOf("warm", "cold"), "The tone.", { note: "the caller's" }),
  },
});

describe("an option set", () => {
  it("gives back the options that are set, and adds no default", () => {
    assert.deepEqual(greeting.check({ size: 1, tone: undefined, unknown: undefined }, "options"), { size: 1 });
  });

  it("names every wrong, missing and unknown option in one error", () => {
    assert.throws(() => greeting.check({ tone: "hot", tims: 1 }, "options of greet()"), {
      code: "INVALID_ARGUMENT",
      message:
        'Invalid options of greet(): "size" must be a whole number of at least 1; "tone" must be "warm" or "cold"; ' +
        'there is no option "tims" (did you mean "times"?).',
    });
  });

  it("fills in its own and its inherited defaults, but keeps a zero or a false", () => {
    assert.deepEqual(greeting.withDefaults({ times: undefined }), { loud: true, times: 20_000 });
    assert.deepEqual(greeting.withDefaults({ times: 0, loud: false }), { loud: false, times: 0 });
  });

  it("describes the default that it applies", () => {
    assert.equal(greeting.options.times.description, "How often. Default: 20,000, or more at night.");
    assert.equal(greeting.options.tone.description, "The tone. Default: the caller's.");
  });

  it("can be narrowed for another set to extend", () => {
    assert.deepEqual(base.partial().check({}, "options"), {});
    assert.throws(() => base.omit("loud").check({ size: 1, loud: true }, "options"), /no option "loud"/);
    assert.throws(() => base.pick("loud").check({ size: 1 }, "options"), /no option "size"/);
  });

  it("gives the JSON Schema of troupe.json the same description", () => {
    const application = (configJsonSchema() as any).properties.applications.additionalProperties;
    const { properties } = application.properties.deployments.additionalProperties;
    assert.equal(properties.healthCheckPeriodS.description, deploymentOptions.options.healthCheckPeriodS.description);
    assert.match(properties.healthCheckPeriodS.description, /Default: 10\.$/);
  });

  it("leaves alone the settings that Zod shares with the user's own copy", () => {
    assert.throws(() => deploymentOptions.check({ version: 5 }, "options"), /expected string, received number/);
    assert.equal(z.config().localeError, undefined);
    assert.equal(z.globalRegistry.has(greeting.options.times.schema), false);
  });
});

describe("options that released programs may pass", () => {
  it("include something other than an object, which stands for none", () => {
    for (const given of [false, 0, [], () => {}]) assert.deepEqual(callOptions.check(given as never, "options"), {});
    assert.throws(() => callOptions.checkReceived(false, "options"), /expected object/);
  });

  it("include a number beyond the safe integers, for no limit", () => {
    const most = Number.MAX_VALUE;
    assert.equal(callOptions.check({ retries: most }, "options").retries, most);
    assert.equal(remoteOptions.check({ maxWorkers: most }, "options").maxWorkers, most);
    assert.equal(batchOptions.check({ maxBatchSize: most }, "options").maxBatchSize, most);
    assert.equal(batchStageOptions.check({ concurrency: most }, "options").concurrency, most);
    assert.equal(readOptions.check({ skipLines: most }, "options").skipLines, most);
  });

  it("include null for a shuffle buffer, and limits with inherited properties", () => {
    const given = { batchSize: 2, shuffleBufferMinSize: null };
    assert.deepEqual(shufflingBatcherOptions.check(given, "options"), given);
    const limits = Object.assign(Object.create({ other: 1 }), { cpus: 1 });
    assert.equal(runOptions.check({ limits }, "options").limits?.cpus, 1);
  });

  it("are refused with each fault named once", () => {
    assert.throws(() => callOptions.check({ group: [] }, "options"), {
      message: 'Invalid options: "group" must be a name.',
    });
    assert.throws(() => runOptions.check({ limits: { K: 1 } }, "options"), /"limits" must be an object with/);
    assert.throws(() => shufflingBatcherOptions.check({ batchSize: NaN }, "options"), /at least 1, but is NaN\.$/);
  });
});
