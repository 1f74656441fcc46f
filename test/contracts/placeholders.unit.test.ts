import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readConfig, readConfigSection, readWrittenConfig, useConfigFile } from "../../runtime/code/config-file";
import { configJsonSchema, configSchema } from "../../runtime/contracts/config";
import { escapePlaceholders, inspectResolved, problemsAsWritten } from "../../runtime/contracts/placeholders";
import { scratchFolder } from "../support/scratch-folder";

const VARIABLES = { A: "a", EMPTY: "", N: "3", YES: "true", AUTO: "auto", NESTED: "${env:A}", DOLLARS: "$& $1" };

function configWith(options: object) {
  return { applications: { app: { deployments: { D: { target: "a.ts", ...options } } } } };
}

function resolved(options: object): any {
  const config = configWith(options);
  assert.deepEqual(problemsAsWritten(configSchema, config), []);
  const { data, problems } = inspectResolved(configSchema, config, VARIABLES);
  return data?.applications!.app!.deployments.D ?? problems!.map(({ text }) => text).join("\n");
}

describe("placeholders", () => {
  for (const [text, expected] of [
    ["${env:A}-${env:N}${env:A}", "a-3a"],
    ["${env:UNSET:postgres://u:p@host:5432/db}", "postgres://u:p@host:5432/db"],
    ["${env:A:other}", "a"],
    ["[${env:UNSET:}]", "[]"],
    ["[${env:EMPTY}${env:EMPTY:other}]", "[]"],
    ["${env:NESTED} ${env:DOLLARS}", "${env:A} $& $1"],
    ["$${env:A} $${env: ${env:A}", "${env:A} ${env: a"],
    ["$A ${A} $$ ${other:A}", "$A ${A} $$ ${other:A}"],
    ["${env:__proto__:none} ${env:constructor:none}", "none none"],
    ["${env:N}", "3"],
    [escapePlaceholders("$${env:A} ${env:"), "$${env:A} ${env:"],
  ] as const) {
    it(`resolves ${text} as text`, () => {
      const { args, env, userConfig } = resolved({ args: [[text]], env: { V: text }, userConfig: { deep: text } });
      assert.deepEqual([args, env, userConfig], [[[expected]], { V: expected }, { deep: expected }]);
    });
  }

  it("fills a number, a boolean or a word where the option takes one", () => {
    const options = resolved({ cpus: "${env:UNSET:0.5}", sticky: "${env:YES}", version: "${env:N}" });
    assert.deepEqual([options.cpus, options.sticky, options.version], [0.5, true, "3"]);
    assert.equal(resolved({ numReplicas: "${env:N}" }).numReplicas, 3);
    assert.equal(resolved({ numReplicas: "${env:AUTO}", autoscaling: { maxReplicas: 2 } }).numReplicas, "auto");
    assert.equal(resolved({ autoscaling: { minReplicas: 2, maxReplicas: "${env:N}" } }).autoscaling.maxReplicas, 3);
  });

  it("names the variable of a wrong value, and not the value", () => {
    for (const cpus of ["${env:EMPTY}", "${env:DOLLARS}", "1${env:N}", "${env:UNSET:0x10}"]) {
      assert.match(resolved({ cpus }), /^"applications.app.deployments.D.cpus" is wrong [^$]* comes from [A-Z]+$/);
    }
    assert.match(resolved({ args: ["${env:toString}"] }), /args.0" needs the variable toString, which is not set$/);
  });

  it("refuses a malformed or misplaced placeholder in any environment", () => {
    const problemOf = (options: object) => problemsAsWritten(configSchema, configWith(options))[0]!.text;
    for (const text of ["${env:A", "${env:}", "${env: A}", "${env::a}", "${env:A:${env:N}}"]) {
      assert.match(problemOf({ args: [text] }), /malformed placeholder/);
    }
    assert.match(problemOf({ numReplica: "${env:N}" }), /no option "numReplica"/);
    assert.match(problemOf({ autoscaling: "${env:N}" }), /expected object/);
  });

  it("needs only the variables of the section that is read", () => {
    using folder = scratchFolder();
    const config = { jobs: {}, http: { port: "${env:UNSET_IN_TESTS}" } };
    writeFileSync(join(folder.path, "other.json"), JSON.stringify(config));
    useConfigFile(folder.path, "other.json");
    assert.deepEqual(readWrittenConfig(folder.path), config);
    assert.deepEqual(readConfigSection(folder.path, "jobs"), {});
    assert.throws(() => readConfig(folder.path), /other\.json:1:20: "http.port" needs the variable UNSET_IN_TESTS/);
    useConfigFile(folder.path, "missing.json");
    assert.throws(() => readConfig(folder.path), { code: "FILE_NOT_FOUND" });
  });

  it("has a place in the JSON Schema, beside each value's own type and choices", () => {
    const { http, clusters } = configJsonSchema().properties as any;
    const { port, showErrors } = http.properties;
    assert.deepEqual([port.type, port.maximum], [["integer", "string"], 65_535]);
    assert.deepEqual(showErrors.type, ["boolean", "string"]);
    const pattern = new RegExp(port.pattern, "u");
    assert.deepEqual([pattern.test("${env:PORT:80}"), pattern.test("80")], [true, false]);
    const [choices, placeholder] = clusters.additionalProperties.properties.type.anyOf;
    assert.deepEqual(choices.enum, ["ray", "slurm", "local"]);
    assert.match("${env:KIND}", new RegExp(placeholder.pattern, "u"));
  });
});
