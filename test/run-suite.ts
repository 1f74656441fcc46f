// Runs one file of tests for run.ts, and sends it the counts.
import Mocha from "mocha";

const [file, isCi] = [process.argv[2]!, process.argv[3] === "true"];
const mocha = new Mocha({
  timeout: 90_000,
  slow: 20_000,
  forbidOnly: isCi,
  forbidPending: isCi,
  grep: process.env.GREP,
});
const runner = mocha.addFile(file).run((failures) => {
  process.send!({ passes: runner.stats?.passes ?? 0, failures }, () => process.exit());
});
