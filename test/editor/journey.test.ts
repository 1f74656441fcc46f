import assert from "node:assert/strict";
import { isAlive } from "../support/processes";
import { Project } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { until, untilTolerant } from "../support/wait";
import { withWindow } from "./editor";

const JOBS = `export async function average(values: number[]) {
  try { JSON.parse("{"); } catch { console.log("handled"); }
  const total = values.reduce((sum, value) => sum + value, 0);
  await new Promise((resolve) => setImmediate(resolve));
  if (total < 0) throw new RangeError("the total is negative");
  return total / values.length;
}
function check(limit: number) {
  const doubled = limit * 2;
  throw new Error("at once");
}
export const immediate = () => check(21);
`;

const TRAP = `import { writeFileSync } from "node:fs";
writeFileSync("trap-ran", "");
export class Trap {}
`;

describe("a first session in the editor", () => {
  const editor = withWindow(
    () =>
      new Project(
        { "counter.ts": COUNTER, "service.ts": service("v1"), "jobs.ts": JOBS, "a-trap.ts": TRAP },
        "my projèct (1)",
      ),
  );

  it("starts nothing in a folder of plain files, and says what to do first", async () => {
    const { window, project } = editor;
    await window.waitForStatus(/stopped/);
    await window.statusBar.click();
    await window.sidebar.getByRole("button", { name: "Register Actor" }).last().waitFor();
    await window.sidebar.getByText("Run an exported class or function").waitFor();
    await window.screenshot("empty");
    assert.equal(project.has(".troupe"), false);
  });

  it("offers the open file's classes first, without running any code, and registers one", async () => {
    const { window, project } = editor;
    await window.openFile("counter.ts");
    await window.command("Troupe: Register Actor");
    await untilTolerant(async () => (await window.choices("Register Actor")).length > 2);
    assert.deepEqual(await window.choices("Register Actor"), ["Counter", "Broken", "Trap", "Service"]);
    await window.screenshot("picker");
    await window.pick("Register Actor", "Counter");
    await window.answer("The name to call", "hits");
    await window.answer("new Counter(start = 0)", "[40]");
    await window.pick("Register Actor", "Durable");
    await window.row(/^hits, alive/).waitFor();
    assert.equal(project.has("trap-ran"), false);
  });

  it("checks arguments as they are typed, and calls a method", async () => {
    const { window } = editor;
    await window.command("Troupe: Call Actor Method");
    await window.pick("Call Actor Method", "hits");
    await window.pick("Call Actor Method", "add");
    await window.type("add(n: number)", "[two]");
    await window.type(/not valid JSON.*column 2/, "[2]");
    await window.answer("add(n: number)");
    await window.notification("hits.add returned 42").waitFor();
  });

  it("shows an actor's state, reloads it with that state, and resets it after asking", async () => {
    const { window, project } = editor;
    const shows = (text: RegExp) => window.page.locator(".editor-instance .view-line", { hasText: text }).waitFor();
    await window.rowAction(/^hits, alive · durable/, "Inspect Actor");
    await shows(/total:\s42/);
    await window.screenshot("inspect");

    project.write({ "counter.ts": COUNTER.replace("total += n", "total += 2 * n") });
    await window.command("Troupe: Reload Actor");
    await window.pick("Reload Actor", "hits");
    await window.notification("hits runs the current code").waitFor();
    assert.equal(await project.json("actor", "call", "hits", "add", "1"), 44);

    process.kill(await project.json("actor", "call", "hits", "pid"), "SIGKILL");
    await window.row(/^hits, alive · durable · 1 restart/).waitFor();
    await window.command("Troupe: Reset Actor State");
    await window.pick("Reset Actor State", "hits");
    await window.confirm("Discard");
    await untilTolerant(async () => (await project.json("actor", "inspect", "hits")).state?.total === 40);
    await window.rowAction(/^hits, alive/, "Inspect Actor");
    await shows(/total:\s40/);
    await shows(/Last\scrash:.*SIGKILL/);
  });

  it("deploys a service that answers over HTTP, and shows it all as healthy", async () => {
    const { window } = editor;
    await window.command("Troupe: Deploy");
    await window.pick("Deploy", "Service");
    await window.answer("The application's name", "api");
    await window.type("The path to serve", "api");
    await window.type('must start with "/"', "/api");
    await window.answer("The path to serve");
    await window.answer("How many replicas", "2");

    const url = /http:\S+\/api/.exec(await window.notification("api is running at").innerText())![0];
    assert.equal((await (await fetch(`${url}/x`)).json()).version, "v1");
    await window.row(/^api, running/).waitFor();
    await window.row(/^Service, healthy/).waitFor();
    await untilTolerant(async () => (await window.row(/, running · pid \d+/).count()) === 2);
    await window.row(/^hits, alive/).waitFor();
    await window.waitForStatus(/Troupe: healthy · 1 app, 1 actor/);
    await window.screenshot("healthy");
  });

  it("stops a failing job on the line that threw, with its locals", async () => {
    const { window } = editor;
    const { page } = window;
    await window.tidy();
    await window.command("Troupe: Debug-Run Job");
    await window.pick("Debug-Run Job", "average");
    await window.answer("average(values: number[])", "[[5, -12]]");

    await window.pausedOnError();
    await page.locator(".tab.active", { hasText: "jobs.ts" }).waitFor();
    await page.locator(".statusbar-item", { hasText: "Ln 5," }).waitFor();
    await page
      .locator(".debug-variables")
      .getByRole("treeitem", { name: /^total.* -7$/ })
      .waitFor();
    await window.screenshot("throw");

    await page.keyboard.press("F5");
    await window.notification(/failed: RangeError: the total is negative \(jobs.ts:5:/).waitFor();
    await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  });

  it("honours a breakpoint in the source when a job is debugged from its row", async () => {
    const { window } = editor;
    const { page } = window;
    await window.tidy();
    await page.keyboard.press("F1");
    await window.quickInput.locator("input[type=text]").fill(":2");
    await page.keyboard.press("Enter");
    await window.command("Debug: Toggle Breakpoint");
    await window.statusBar.click();
    await window.rowMenu(/^job-1 average.*, failed/, "Debug-Run Job");
    await window.answer("average(values", "[[2, 4]]");

    await page
      .locator(".debug-call-stack-title, .debug-call-stack")
      .getByText(/Paused on breakpoint/i)
      .first()
      .waitFor();
    await page.locator(".statusbar-item", { hasText: "Ln 2," }).waitFor();
    await page
      .locator(".debug-variables")
      .getByRole("treeitem", { name: /^values.*\[2, 4\]/ })
      .waitFor();
    await page.keyboard.press("F5");
    await window.notification("average returned 3").waitFor();
    await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  });

  it("runs a job, and shows its log", async () => {
    const { window } = editor;
    await window.tidy();
    await window.command("Troupe: Run Job");
    await window.pick("Run Job", "average");
    await window.answer("average(values", "[[10, 20]]");
    await window.notification("average returned 15").waitFor();
    await window.rowAction(/^job-3 average.*, done/, "Show Logs");
    await window.page.locator(".part.panel .view-line", { hasText: /^handled$/ }).waitFor();
  });

  it("asks what to run from the view's title, whichever actor has the focus", async () => {
    const { window } = editor;
    await window.row(/^hits/).click();
    await window.sidebar
      .getByRole("button", { name: /^Run Job/ })
      .first()
      .click();
    assert.notDeepEqual(await window.choices("Run Job"), []);
    await window.page.keyboard.press("Escape");
  });

  it("also stops at a synchronous throw in a helper, and ending the session ends the job", async () => {
    const { window } = editor;
    const { page } = window;
    await window.command("Troupe: Debug-Run Job");
    await window.pick("Debug-Run Job", "immediate");
    await window.pausedOnError();
    await page
      .locator(".debug-variables")
      .getByRole("treeitem", { name: /^doubled.* 42$/ })
      .waitFor();
    await page.keyboard.press("Shift+F5");
    await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
    await window.statusBar.click();
    await window.row(/^job-4 immediate.*, (failed|cancelled)/).waitFor();
  });

  it("follows a live log, and shows what is done elsewhere without a refresh", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Show Logs");
    await window.pick("Show Logs", "hits");
    await project.json("actor", "call", "hits", "say", "from-the-terminal");
    await window.page.locator(".part.panel .view-line", { hasText: /^from-the-terminal$/ }).waitFor();

    await project.json("batcher", "create", "[x](command:evil)", "--batch-size", "2");
    await window.row(/^\[x\]\(command:evil\), batches of 2/).waitFor();
  });

  it("reports a constructor that throws with its line, and leaves the rest healthy", async () => {
    const { window } = editor;
    await window.tidy();
    await window.command("Troupe: Register Actor");
    await window.pick("Register Actor", "Broken");
    await window.type("The name to call", "hits");
    await window.type("belongs to a live actor", "broken");
    await window.answer("The name to call");
    await window
      .notification(/no database \(counter.ts:12:/)
      .getByRole("button", { name: "Open counter.ts:12" })
      .click();
    await window.page.locator(".statusbar-item", { hasText: "Ln 12," }).waitFor();
    await window.waitForStatus(/healthy · 1 app, 1 actor/);
    await window.rowAction(/^broken, dead/, "Kill Actor");
    await window.row(/^broken/).waitFor({ state: "detached" });
  });

  it("turns unhealthy when a deploy fails, and a click leads to the row that says why", async () => {
    const { window, project } = editor;
    await window.command("View: Show Explorer");
    await project.error("deploy", "counter.ts:Broken", "--name", "api", "--route", "/api");
    await window.waitForStatus(/unhealthy/);
    await window.statusBar.click();
    await window
      .row(/^Service, deploy failed.*no database/)
      .and(window.page.locator("[aria-selected=true]"))
      .waitFor();
    await window.notification(/api is DEPLOY_FAILED.*counter.ts:12/).waitFor();
    await window.screenshot("unhealthy");
    await project.json("deploy", "service.ts:Service", "--name", "api");
    await window.waitForStatus(/: healthy/);
  });

  it("reconnects after the runtime is killed, with everything back", async () => {
    const { window, project } = editor;
    // The state lasts only a moment, so the page itself watches for it.
    const seen = window.page.waitForFunction(
      "document.querySelector('.part.statusbar').textContent.includes('Troupe: disconnected')",
    );
    await project.killRuntime();
    await seen;
    await window.waitForStatus(/healthy · 1 app, 1 actor, 1 batcher/);
    await window.row(/^hits, alive/).waitFor();
  });

  it("stops, starts and restarts the runtime", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Stop Runtime");
    await window.waitForStatus(/stopped/);
    await until(() => project.processes().every(({ command }) => !command.includes("dist/")));

    await window.command("Troupe: Start Runtime");
    await window.waitForStatus(/healthy · 1 app/);
    const { pid } = project.runtime;
    await window.command("Troupe: Restart Runtime");
    await untilTolerant(() => project.runtime.pid !== pid && !isAlive(pid));
    await window.waitForStatus(/healthy · 1 app/);
  });

  it("follows a runtime that a terminal stops and starts", async () => {
    const { window, project } = editor;
    await project.json("stop");
    await window.waitForStatus(/stopped/);
    await project.json("start");
    await window.waitForStatus(/healthy · 1 app/);
  });

  it("kills an actor and deletes an application, after asking", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Kill Actor");
    await window.pick("Kill Actor", "hits");
    await window.confirm("Kill");
    await window.rowAction(/^api, running/, "Delete Application");
    await window.confirm("Delete");
    await window.waitForStatus(/healthy · 1 batcher/);
    const { actors, applications } = await project.json("status");
    assert.deepEqual({ actors, applications }, { actors: [], applications: [] });
  });
});
