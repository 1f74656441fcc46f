// Runs the test suites against the build in dist/. Arguments narrow it to files whose path contains one of them.
import { fork } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findEditor } from "./editor/find-editor";
import { packagedExtension } from "./editor/package";
import type { SuiteResult } from "./run-suite";
import { canStageHosts } from "./support/hosts";
import { canMount } from "./support/processes";
import { hasPython, PYTHON } from "./support/python";

async function main() {
  process.exitCode = 1;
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
      !hasPython() && `Skipped the pyarrow suite: there is no ${PYTHON}. docs/development.md says how to install it.`,
  );
  await skipUnless(
    (file) => /full-disk|soak/.test(file),
    () =>
      !canMount() &&
      "Skipped the full-disk and soak suites: they need Linux, and leave to run `unshare` with a mount namespace.",
  );
  await skipUnless(
    (file) => file.includes("two-hosts"),
    () => !canStageHosts() && "Skipped the two-hosts suite: it needs Linux, `bindfs`, and leave to mount with it.",
  );

  // With this set, Node 20 parses every root certificate as it starts. The suites start thousands of processes, and only
  // the install suite leaves this machine.
  if (!files.some((file) => file.startsWith(`install${sep}`))) delete process.env.NODE_EXTRA_CA_CERTS;
  if (files.some((file) => file.startsWith(`editor${sep}`))) await packagedExtension();
  // While it is taken, no runtime has the usual port, to lose it to another suite's during a restart.
  createServer()
    .on("error", () => {})
    .listen(8000, "127.0.0.1");

  const total: SuiteResult = { passes: 0, failures: [] };
  const run = async (group: string[], isAlone: boolean) => {
    const { passes, failures } = await runSuites(group, { isCi, isAlone });
    total.passes += passes;
    total.failures.push(...failures);
  };
  const editorFiles = files.filter((file) => file.startsWith(`editor${sep}`));
  const queue = files.filter((file) => !editorFiles.includes(file));
  // The cluster suites' engines have fixed ports.
  const isOneByOne = queue.length === 1 || isIsolated;
  const work = async () => {
    while (queue.length > 0) await run([queue.shift()!], isOneByOne);
  };
  await Promise.all(isOneByOne ? [work()] : [work(), work()]);
  // An editor needs two cores to itself. Its suites share a process, so that they can share the editor.
  if (editorFiles.length > 0) await run(editorFiles, true);

  for (const advice of skipped) console.log(`${advice}${isCi ? "\nIn CI a skipped suite is a failure." : ""}\n`);
  // Said again here, since the end of a long log is what gets read.
  for (const failure of total.failures) console.log(`FAILED ${failure}\n`);
  console.log(`${total.passes} passed, ${total.failures.length} failed`);
  process.exit(total.failures.length > 0 || total.passes === 0 || (skipped.length > 0 && isCi) ? 1 : 0);
}

/** Runs files in a process of their own. Beside another, its output is held back until it has ended. */
async function runSuites(files: string[], { isCi, isAlone }: { isCi: boolean; isAlone: boolean }) {
  const paths = files.map((file) => join(__dirname, file));
  const child = fork(join(__dirname, "run-suite.ts"), [String(isCi), ...paths], { silent: !isAlone });
  let output = "";
  let outcome: SuiteResult | undefined;
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding("utf8").on("data", (text) => (output += text));
  child.on("message", (message) => (outcome = message as SuiteResult));
  const closed = once(child, "close");
  const [code, signal] = await once(child, "exit");
  // A process that a failed test has left behind may hold the pipes open.
  await Promise.race([closed, sleep(1000)]);
  process.stdout.write(output);
  return (
    outcome ?? {
      passes: 0,
      failures: [`${files.join(", ")}: the process ended before its tests had, with ${signal ?? code}.`],
    }
  );
}

void main();
