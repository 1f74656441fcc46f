// Runs one file of tests for run.ts, and sends it the outcome.
import { inspect } from "node:util";
import Mocha from "mocha";

export interface SuiteResult {
  passes: number;
  failures: string[];
}

const file = process.argv[2]!;
const isCi = process.argv[3] === "true";
const mocha = new Mocha({
  timeout: 240_000,
  slow: 20_000,
  forbidOnly: isCi,
  forbidPending: isCi,
  grep: process.env.GREP,
});
const outcome: SuiteResult = { passes: 0, failures: [] };
mocha
  .addFile(file)
  .run(() => process.send!(outcome, () => process.exit()))
  .on("pass", () => outcome.passes++)
  .on("fail", (test, error) => outcome.failures.push(`${test.fullTitle()}\n${inspect(error).slice(0, 2000)}`));
