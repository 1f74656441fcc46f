// Runs the test suites against the build in dist/. Arguments narrow it to files whose path contains one of them.
import { readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join, sep } from "node:path";
import Mocha from "mocha";
import { findEditor } from "./editor/find-editor";
import { packagedExtension } from "./editor/package";
import { canMount } from "./support/processes";
import { hasPython, PYTHON } from "./support/python";

async function main() {
  const filters = process.argv.slice(2);
  const isCi = !["", "0", "false"].includes(process.env.CI ?? "");
  const isIsolated = process.env.TROUPE_TEST_ISOLATED === "1";
  let files = readdirSync(__dirname, { recursive: true, encoding: "utf8" })
    .filter(
      (file) => file.endsWith(".test.ts") && (filters.length === 0 || filters.some((part) => file.includes(part))),
    )
    // The cluster suites need the network that their own script makes.
    .filter((file) => file.startsWith(`clusters${sep}`) === isIsolated)
    // The install suite needs a registry, and so runs only when it is named.
    .filter((file) => !file.startsWith(`install${sep}`) || filters.length > 0)
    .sort();

  const skipped: string[] = [];
  const skipUnless = async (
    isOfSuite: (file: string) => boolean,
    whatIsMissing: () => Promise<string | false> | string | false,
  ) => {
    const advice = files.some(isOfSuite) && (await whatIsMissing());
    if (!advice) return;
    skipped.push(advice);
    files = files.filter((file) => !isOfSuite(file));
  };
  await skipUnless(
    (file) => file.startsWith(`editor${sep}`),
    () => findEditor().then((editor) => editor.kind === "missing" && `Skipped the editor suite: ${editor.advice}`),
  );
  await skipUnless(
    (file) => file.includes("pyarrow"),
    () =>
      !hasPython() && `Skipped the pyarrow suite: there is no ${PYTHON}. docs/architecture.md says how to install it.`,
  );
  await skipUnless(
    (file) => file.includes("full-disk"),
    () =>
      !canMount() && "Skipped the full-disk suite: it needs Linux, and leave to run `unshare` with a mount namespace.",
  );

  // With this set, Node 20 parses every root certificate as it starts. The suites start thousands of processes, and only
  // the install suite leaves this machine.
  if (!files.some((file) => file.startsWith(`install${sep}`))) delete process.env.NODE_EXTRA_CA_CERTS;
  if (files.some((file) => file.startsWith(`editor${sep}`))) await packagedExtension();
  // While it is taken, no runtime has the usual port, to lose it to another suite's during a restart.
  createServer()
    .on("error", () => {})
    .listen(8000, "127.0.0.1");

  const mocha = new Mocha({
    // The cluster suites take turns, as their engines have fixed ports.
    parallel: files.length > 1 && !isIsolated,
    jobs: 2,
    timeout: 90_000,
    slow: 20_000,
    forbidOnly: isCi,
    forbidPending: isCi,
    grep: process.env.GREP,
  });
  for (const file of files) mocha.addFile(join(__dirname, file));
  const runner = mocha.run((failures) => {
    for (const advice of skipped) console.log(`${advice}${isCi ? "\nIn CI a skipped suite is a failure." : ""}\n`);
    const passes = runner.stats?.passes ?? 0;
    console.log(`${passes} passed, ${failures} failed`);
    process.exit(failures > 0 || passes === 0 || (skipped.length > 0 && isCi) ? 1 : 0);
  });
}

void main();
