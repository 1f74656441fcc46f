import assert from "node:assert/strict";
import * as z from "zod/mini";
import { configJsonSchema } from "../../runtime/contracts/config";
import { deploymentOptions } from "../../runtime/contracts/deployments/options";
import { option, optionSet, required } from "../../runtime/contracts/options/option-set";
import { oneOf, trueOrFalse, wholeNumber } from "../../runtime/contracts/options/schemas";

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
