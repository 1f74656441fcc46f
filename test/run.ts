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
import { groupIntoProcesses, runInLanes, splitBetweenEditors } from "./schedule";
import { findChromium } from "./support/chromium";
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
    (file) => file.includes("chat-page"),
    () => !findChromium() && `Skipped the chat page's suite: get Chromium with "apt-get install chromium".`,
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
  const run = async (group: string[], output: Output) => {
    const { passes, failures } = await runSuites(group, { isCi, output });
    total.passes += passes;
    total.failures.push(...failures);
  };
  const editorFiles = files.filter((file) => file.startsWith(`editor${sep}`));
  const groups = groupIntoProcesses(files.filter((file) => !editorFiles.includes(file)));
  // The cluster suites' engines have fixed ports.
  if (groups.length === 1 || isIsolated) for (const group of groups) await run(group, "live");
  else await runInLanes(groups, (group) => run(group, "at-end"));

  if (editorFiles.length > 0) {
    // The windows of a desktop editor would take the focus from each other.
    const shares = (await findEditor()).kind === "server" ? splitBetweenEditors(editorFiles) : [editorFiles];
    await Promise.all(shares.map((share) => run(share, shares.length === 1 ? "live" : "by-suite")));
  }

  for (const advice of skipped) console.log(`${advice}${isCi ? "\nIn CI a skipped suite is a failure." : ""}\n`);
  // Said again here, since the end of a long log is what gets read.
  for (const failure of total.failures) console.log(`FAILED ${failure}\n`);
  const hasFailed = total.failures.length > 0 || total.passes === 0 || (skipped.length > 0 && isCi);
  // An exit would drop the output that a slow reader of the pipe has yet to take.
  process.stdout.write(`${total.passes} passed, ${total.failures.length} failed\n`, () =>
    process.exit(hasFailed ? 1 : 0),
  );
}

/** When a process's output is shown. Beside another process it is held back, so that their lines do not mix. */
type Output = "live" | "by-suite" | "at-end";

/** Runs files in a process of their own. */
async function runSuites(files: string[], { isCi, output }: { isCi: boolean; output: Output }) {
  const paths = files.map((file) => join(__dirname, file));
  const child = fork(join(__dirname, "run-suite.ts"), [String(isCi), ...paths], { silent: output !== "live" });
  let heldBack = "";
  let outcome: SuiteResult | undefined;
  const receive = (text: string) => {
    heldBack += text;
    // Mocha ends each suite with an empty line.
    if (output !== "by-suite" || !heldBack.includes("\n\n")) return;
    const end = heldBack.lastIndexOf("\n\n") + 2;
    process.stdout.write(heldBack.slice(0, end));
    heldBack = heldBack.slice(end);
  };
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding("utf8").on("data", receive);
  child.on("message", (message) => (outcome = message as SuiteResult));
  const closed = once(child, "close");
  const [code, signal] = await once(child, "exit");
  // A process that a failed test has left behind may hold the pipes open.
  await Promise.race([closed, sleep(1000)]);
  process.stdout.write(heldBack);
  return (
    outcome ?? {
      passes: 0,
      failures: [`${files.join(", ")}: the process ended before its tests had, with ${signal ?? code}.`],
    }
  );
}

void main();
