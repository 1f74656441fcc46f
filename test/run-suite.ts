// Runs files of tests for run.ts, and sends it the outcome.
import { relative } from "node:path";
import { inspect } from "node:util";
import Mocha from "mocha";

export interface SuiteResult {
  passes: number;
  failures: string[];
}

const isCi = process.argv[2] === "true";
const mocha = new Mocha({
  timeout: 240_000,
  slow: 20_000,
  forbidOnly: isCi,
  forbidPending: isCi,
  grep: process.env.GREP,
});
const environment = { ...process.env };
const outcome: SuiteResult = { passes: 0, failures: [] };
for (const file of process.argv.slice(3)) mocha.addFile(file);
mocha
  // The empty write ends once all earlier output has left, which an exit would otherwise drop.
  .run(() => process.send!(outcome, () => process.stdout.write("", () => process.exit())))
  .on("suite end", (suite) => {
    if (suite.parent?.root) restoreEnvironment();
  })
  .on("pass", () => outcome.passes++)
  .on("fail", (test, error) => {
    const file = relative(__dirname, test.file ?? __filename);
    outcome.failures.push(`${file}: ${test.fullTitle()}\n${inspect(error).slice(0, 2000)}`);
  });

/** Files share this process, and must not see the variables that an earlier one has set. */
function restoreEnvironment() {
  for (const name of Object.keys(process.env)) {
    if (!(name in environment)) Reflect.deleteProperty(process.env, name);
  }
  Object.assign(process.env, environment);
}
