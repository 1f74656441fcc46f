import assert from "node:assert/strict";
import { outlastHealthChecks } from "../support/health-checks";
import { Project } from "../support/project";
import { range } from "../support/rows";
import { until, untilTolerant } from "../support/wait";
import { withWindow } from "./editor";
import { type EditorWindow } from "./window";

const TRAIN = `export async function train({ rate }: { rate: number }) {
  try {
    return await descend(rate);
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
}`;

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

const LONG = `import { Checkpointable, JobEnvironment } from "troupe";
export class Long extends Checkpointable {
  state = { starts: 0 };
  async run() {
    new JobEnvironment().reportProgress(0.5, "halfway");
    if (++this.state.starts === 1) await new Promise(() => setInterval(() => {}, 1000));
    return this.state.starts;
  }
}`;

const MAIN = `import { connect } from "troupe";
import { cube, square, Tally } from "./work";
const troupe = await connect();
const tally = await troupe.actors.spawn(Tally, { args: [100] });
const answers = [await tally.add(await troupe.remote(square)(3)), await (await troupe.executor().submit(cube, 2)).result()];
console.log("answers: " + answers.join());`;

async function pausedAt(window: EditorWindow, file: string, line: number, variable: RegExp) {
  await window.page.locator(".debug-variables").getByRole("treeitem", { name: variable }).first().waitFor();
  await window.page.locator(".tab.active", { hasText: file }).first().waitFor();
  await window.page.locator(".statusbar-item", { hasText: `Ln ${line},` }).waitFor();
}

async function leave(window: EditorWindow) {
  await window.page.keyboard.press("Shift+F5");
  await window.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  await window.tidy();
  await window.statusBar.click();
}

describe("debugging in the editor", () => {
  const cases = range(0, 12)
    .map((rate) => `{"rate": ${rate}}\n`)
    .join("");
  const files = {
    "train.ts": TRAIN,
    "shop.ts": SHOP,
    "work.ts": WORK,
    "main.ts": MAIN,
    "long.ts": LONG,
    "cases.jsonl": cases,
    "notes.csv": "id,text\n1,\n",
  };
  const editor = withWindow(() => new Project(files));

  it("opens a sweep's failed case the next morning, with its arguments and locals beside the source", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Run Sweep");
    await window.pick("Run Sweep", "train");
    await window.pick("Run Sweep", "cases.jsonl");
    await window.row(/^job-1 train, 1 failed · 11 of 12 done/).waitFor();
    await window.command("Troupe: Stop Runtime");
    await window.waitForStatus(/stopped/);
    await project.json("start");

    await window.row(/^7: \{ rate: 7 \}, failed/).click();
    const report = window.page.locator(".editor-group-container").nth(1);
    for (const text of [/1\s=\s\{\srate:\s7\s\}/, /at\sdescend\s\(train\.ts:11:/, /loss\s=\s700/])
      await report.locator(".view-line", { hasText: text }).waitFor();
    await report.getByText("Debug This Failure").waitFor();
    await window.screenshot("report");
  });

  it("runs just that case under the debugger, and stops at the first throw", async () => {
    const { window } = editor;
    await window.page.locator(".codelens-decoration").getByText("Debug This Failure").click();
    await pausedAt(window, "train.ts", 11, /^loss.* 700$/);
    await window.screenshot("debug-failure");
    await leave(window);
  });

  it("debugs the frozen code after an edit, and runs only the failures again on the mended code", async () => {
    const { window, project } = editor;
    await window.command("View: Close All Editors");
    project.write({ "train.ts": `// Mended.\n\n${TRAIN.replace("rate === 7", "rate < 0")}` });
    await window.rowAction(/^7: \{ rate: 7 \}, failed/, "Debug This Failure");
    await window.pick("Debug This Failure", "The code that failed");
    await pausedAt(window, "train.ts", 11, /^loss.* 700$/);
    await window.page.locator(".view-line", { hasText: /rate\s===\s7/ }).waitFor();
    await leave(window);

    await window.rowAction(/^job-1 train/, "Rerun Failed");
    await window.row(/^job-4 train, 1 of 1 done/).waitFor();
    assert.equal(await project.json("job", "result", "job-4_7"), 700);
  });

  it("debugs a pipeline's failed row", async () => {
    const { window, project } = editor;
    await project.error("data", "notes.csv", "--map", "train.ts:clean", "--out", "clean.jsonl");
    await window.rowAction(/^notes\.csv:2, TypeError/, "Debug This Failure");
    await pausedAt(window, "train.ts", 18, /^first.* null$/);
    await leave(window);
  });

  it("shows a checkpointed job going on after its timeout", async () => {
    const { window, project } = editor;
    const { id } = await project.json("job", "run", "long.ts:Long", "--timeout-min", "0.2", "--detach");
    await window.row(new RegExp(`^${id} Long, running.* 50% · halfway`)).waitFor();
    await window.row(new RegExp(`^${id} Long, done.* attempt 2 · → 2`)).waitFor();
  });

  const order = async (body: string) => {
    const [{ url }] = (await editor.project.json("status")).applications;
    return (await fetch(url, { method: "POST", body })).text();
  };

  it("debugs a failed request on a scratch instance", async () => {
    const { window, project } = editor;
    await project.json("deploy", "shop.ts:Shop");
    await order("nothing");
    await window.rowAction(/^POST \/, Error: an empty order/, "Debug This Failure");
    await pausedAt(window, "shop.ts", 7, /^order.* .nothing.$/);
    await leave(window);
    await window.screenshot("failures");
    assert.equal(JSON.parse(await order("tea")).served, 2);
  });

  it("stops at a breakpoint in a live replica, which outlasts its health checks, and closes the port afterwards", async () => {
    const { window, project } = editor;
    const { pid } = JSON.parse(await order("tea"));
    await window.toggleBreakpoint("shop.ts", 6);
    await window.rowMenu(/^Shop, healthy/, "Attach Debugger");
    await window.page.locator(".debug-toolbar").waitFor();
    // Requests pass until the breakpoint is bound, and the first after that stays.
    const state = { isPaused: false };
    const ordering = untilTolerant(async () => (await order("scones")) && state.isPaused, 80_000);
    await window.command("View: Show Run and Debug");
    await pausedAt(window, "shop.ts", 6, /^order.* .scones.$/);
    state.isPaused = true;
    await outlastHealthChecks(project, 1);
    await pausedAt(window, "shop.ts", 6, /^order.* .scones.$/);
    await window.tidy();
    await window.toggleBreakpoint("shop.ts", 6);
    await window.page.keyboard.press("F5");
    await ordering;
    await leave(window);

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
    const { window } = editor;
    for (const line of [3, 7, 11, 14]) await window.toggleBreakpoint("work.ts", line);
    await window.toggleBreakpoint("main.ts", 3);
    await window.command("Troupe: Debug Program");
    await window.command("View: Show Run and Debug");
    await window.page
      .locator(".debug-call-stack")
      .getByText(/Paused on breakpoint/i)
      .first()
      .waitFor();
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
        for (const stop of stops)
          if (await window.page.locator(".debug-variables").getByRole("treeitem", { name: stop[1] }).count())
            return stop;
        return undefined;
      });
      await pausedAt(window, "work.ts", line, variable);
      if (stops.delete(line) && stops.size === 0) await window.screenshot("program");
      await window.page.keyboard.press("F5");
    }
    await window.page.locator(".repl").getByText("answers: 109,8").waitFor();
    await window.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  });
});
