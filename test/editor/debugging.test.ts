import assert from "node:assert/strict";
import { outlastHealthChecks } from "../support/health-checks";
import { Project } from "../support/project";
import { range } from "../support/rows";
import { until, untilTolerant } from "../support/wait";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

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

const TRAIN = `export async function train({ rate }: { rate: number }) {
  try {
    return await descend(await step("prepare", () => (appendFileSync("prepared-" + rate, "x"), rate)));
  } catch (error) {
    console.error("giving up");
    throw error;
  }
}
async function descend(rate: number) {
  const loss = rate * 100;
  if (rate === 7) throw new RangeError("the loss diverged");
  return loss;
}
export function clean(rows: { text: string }[]) {
  const first = rows[0].text;
  return [first.trim()];
}
import { appendFileSync } from "node:fs";
import { step } from "troupe";`;

const SHOP = `export class Shop {
  static options = { healthCheckPeriodS: 0.1, healthCheckTimeoutS: 1 };
  served = 0;
  async fetch(request: Request) {
    const order = await request.text();
    this.served++;
    if (order === "nothing") throw new Error("an empty order");
    return { served: this.served, pid: process.pid };
  }
}`;

const WORK = `export class Tally {
  constructor(start: number) {
    this.total = start;
  }
  total: number;
  add(n: number) {
    return (this.total += n);
  }
}
export function square(side: number) {
  return side * side;
}
export function cube(edge: number) {
  return edge ** 3;
}`;

const MAIN = `import { connect } from "troupe";
import { cube, square, Tally } from "./work";
const troupe = await connect();
const tally = await troupe.actors.spawn(Tally, { args: [100] });
const answers = [await tally.add(await troupe.remote(square)(3)), await (await troupe.executor().submit(cube, 2)).result()];
console.log("answers: " + answers.join());`;

/** Ends the debug session, and goes back to the tree. */
async function leave(window: EditorWindow) {
  await window.stopDebugging();
  await window.tidy();
  await window.openSidebar();
}

/** Deploys the shop, and gives the function that sends it an order. */
async function deployShop(project: Project) {
  const [{ url }] = (await project.json("deploy", "shop.ts:Shop")).applications;
  return async (body: string) => (await fetch(url, { method: "POST", body })).text();
}

function pausedOnBreakpoint({ page }: EditorWindow) {
  return page.locator(".debug-call-stack", { hasText: /Paused on breakpoint/i }).waitFor();
}

describe("debugging in the editor", () => {
  const open = useEditor();

  it("stops a job where it throws, or at a breakpoint, with its locals, and ends the job with the session", async () => {
    const { window } = await open({ "jobs.ts": JOBS });
    const { keyboard } = window.page;
    await window.command("Troupe: Debug-Run Job");
    await window.pick("Debug-Run Job", "average");
    await window.answer("average(values: number[])", "[[5, -12]]");
    await window.pausedOnError();
    await window.pausedAt("jobs.ts", 5, /^total.* -7$/);
    await keyboard.press("F5");
    await window.notification(/failed: RangeError: the total is negative \(jobs.ts:5:/).waitFor();
    await window.debuggingEnded();

    await window.tidy();
    await window.toggleBreakpoint("jobs.ts", 2);
    await window.openSidebar();
    await window.rowMenu(/^job-1 average.*, failed/, "Debug-Run Job");
    await window.answer("Arguments of average", "[[2, 4]]");
    await pausedOnBreakpoint(window);
    await window.pausedAt("jobs.ts", 2, /^values.*\[2, 4\]/);
    await keyboard.press("F5");
    await window.notification("average returned 3").waitFor();
    await window.debuggingEnded();

    // This one throws in a helper, before anything has been awaited.
    await window.command("Troupe: Debug-Run Job");
    await window.pick("Debug-Run Job", "immediate");
    await window.pausedOnError();
    await window.pausedAt("jobs.ts", 10, /^doubled.* 42$/);
    await leave(window);
    await window.row(/^job-3 immediate.*, (failed|cancelled)/).waitFor();
  });

  it("reports a sweep's failed case the next morning, debugs it as it was, and reruns it on mended code", async () => {
    const cases = range(0, 12).map((rate) => `{"rate": ${rate}}\n`);
    const { window, project } = await open({ "train.ts": TRAIN, "cases.jsonl": cases.join("") });
    const failedCase = /^7: \{ rate: 7 \}, failed/;
    await window.command("Troupe: Run Sweep");
    await window.pick("Run Sweep", "train");
    await window.pick("Run Sweep", "cases.jsonl");
    await window.row(/^job-1 train, 1 failed · 11 of 12 done/).waitFor();
    await window.command("Troupe: Stop Runtime");
    await window.waitForStatus(/stopped/);
    await project.json("start");

    await window.clickRow(failedCase);
    const report = window.page.locator(".editor-group-container").nth(1);
    for (const text of [/1\s=\s\{\srate:\s7\s\}/, /at\sdescend\s\(train\.ts:11:/, /loss\s=\s700/]) {
      await report.locator(".view-line", { hasText: text }).waitFor();
    }
    await report.getByText("Debug This Failure").click();
    await window.pausedAt("train.ts", 11, /^loss.* 700$/);
    await leave(window);

    await window.command("View: Close All Editors");
    project.write({ "train.ts": `// Mended.\n\n${TRAIN.replace("rate === 7", "rate < 0")}` });
    await window.rowAction(failedCase, "Debug This Failure");
    await window.pick("Debug This Failure", "The code that failed");
    await window.pausedAt("train.ts", 11, /^loss.* 700$/);
    await window.editorWith(/rate\s===\s7/).waitFor();
    await leave(window);

    assert.equal(project.read("prepared-7"), "x", "The debug runs skip the step that was done.");
    await window.row(/^7: .* 2 debug runs/).waitFor();
    await window
      .row(/^job-3 train \(debug run\)/)
      .and(window.page.locator('[aria-level="4"]'))
      .waitFor();
    await window.screenshot("debug runs under their job");
    await window.rowMenu(/^job-1 train/, "Rerun Failed");
    await window.pick("Rerun Failed", "The current code");
    await window.row(/^job-4 train, 1 of 1 done/).waitFor();
    assert.equal(await project.json("job", "result", "job-4_7"), 700);
  });

  it("repeats a pipeline's failed row, and a failed request on a scratch instance", async () => {
    const project = new Project({ "train.ts": TRAIN, "notes.csv": "id,text\n1,\n", "shop.ts": SHOP });
    const order = await deployShop(project);
    await order("nothing");
    await project.error("data", "notes.csv", "--map", "train.ts:clean", "--out", "clean.jsonl");
    const { window } = await open(project);
    await window.openSidebar();
    await window.rowAction(/^notes\.csv:2, TypeError/, "Debug This Failure");
    await window.pausedAt("train.ts", 16, /^first.* null$/);
    await leave(window);

    await window.rowAction(/^POST \/, an empty order/, "Debug This Failure");
    await window.pausedAt("shop.ts", 7, /^order.* .nothing.$/);
    await window.stopDebugging();
    assert.equal(JSON.parse(await order("tea")).served, 2);
  });

  it("stops at a breakpoint in a live replica, which outlasts its health checks, and closes the port afterwards", async () => {
    const project = new Project({ "shop.ts": SHOP });
    const order = await deployShop(project);
    const { window } = await open(project);
    await window.toggleBreakpoint("shop.ts", 6);
    await window.openSidebar();
    const { pid } = JSON.parse(await order("tea"));
    await window.rowMenu(/^Shop, running/, "Attach Debugger");
    await window.page.locator(".debug-toolbar").waitFor();
    // Requests pass until the breakpoint is bound, and the first after that stays.
    const state = { isPaused: false };
    const ordering = untilTolerant(async () => (await order("scones")) && state.isPaused, 80_000);
    await window.command("View: Show Run and Debug");
    await window.pausedAt("shop.ts", 6, /^order.* .scones.$/);
    state.isPaused = true;
    await outlastHealthChecks(project, 1);
    await window.pausedAt("shop.ts", 6, /^order.* .scones.$/);
    await window.tidy();
    await window.toggleBreakpoint("shop.ts", 6);
    await window.page.keyboard.press("F5");
    await ordering;
    await window.stopDebugging();

    assert.equal(JSON.parse(await order("tea")).pid, pid);
    const port = /Debugger listening on ws:\/\/127\.0\.0\.1:(\d+)/.exec((await project.json("logs", "Shop")).text)![1];
    await until(() =>
      fetch(`http://127.0.0.1:${port}/json/version`).then(
        () => false,
        () => true,
      ),
    );
  });

  it("runs a program with breakpoints in itself, an actor, a pool worker and a job", async () => {
    const { window } = await open({ "work.ts": WORK, "main.ts": MAIN });
    for (const line of [3, 7, 11, 14]) await window.toggleBreakpoint("work.ts", line);
    await window.toggleBreakpoint("main.ts", 3);
    await window.command("Troupe: Debug Program");
    await window.page.locator(".debug-toolbar").waitFor();
    await window.command("View: Show Run and Debug");
    await pausedOnBreakpoint(window);
    await window.page.keyboard.press("F5");
    // The actor starts while the pool worker does, so either may come first.
    const stops = new Map([
      [3, /^start.* 100$/],
      [11, /^side.* 3$/],
      [7, /^n.* 9$/],
      [14, /^edge.* 2$/],
    ]);
    while (stops.size > 0) {
      const [line, variable] = await untilTolerant(async () => {
        for (const stop of stops) if (await window.variable(stop[1]).count()) return stop;
        return undefined;
      });
      await window.pausedAt("work.ts", line, variable);
      stops.delete(line);
      await window.page.keyboard.press("F5");
    }
    await window.page.locator(".repl").getByText("answers: 109,8").waitFor();
    await window.debuggingEnded();
  });
});
