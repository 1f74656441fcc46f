import assert from "node:assert/strict";
import type { Project } from "../support/project";
import { untilTolerant } from "../support/wait";
import { busyProject, putUnderLoad } from "./busy-project";
import { useEditor } from "./editor";
import { configure, type EditorWindow } from "./window";

const HOSTILE = "<img src=x onerror=alert(1)> [x](command:workbench.action.reloadWindow) $(bug)";

const SHOP = `export class Shop {
  fetch(request: Request) {
    if (request.url.endsWith("/cart")) throw new TypeError("the cart is empty");
    return "open";
  }
}
export function check(rows: object[]) {
  throw new RangeError("a price is negative");
}`;

/** The first attempt at a rate of 0.01 fails by chance, the solver "sgd" is broken, and a rate of 1 hangs until the fix. */
const FIT = `import { JobEnvironment } from "troupe";
const IS_FIXED = false;
export async function fit({ rate, solver }: { rate: number; solver: string }) {
  const job = new JobEnvironment();
  for (let step = 1; step <= 40; step++) job.logMetrics({ step, loss: (IS_FIXED ? 1 : 2) / (1 + rate * step) });
  if (rate === 0.01 && job.attempt === 1) throw new Error("the connection was reset");
  if (solver === "sgd" && !IS_FIXED) throw new TypeError("there is no such solver");
  if (rate === 1 && !IS_FIXED) await new Promise((resolve) => setTimeout(resolve, 600_000));
  return { test: { score: solver === "sgd" ? 0.1 + 0.2 : -rate }, note: "=" + solver };
}`;

const cardOf = (window: EditorWindow, name: string | RegExp) => window.dashboard.getByRole("article", { name });

function untilAbove(window: EditorWindow, chart: string, line: string, least: number) {
  const figure = window.dashboard.getByRole("figure", { name: chart }).locator(".legend", { hasText: line });
  return untilTolerant(async () => parseFloat(await figure.locator("b").innerText()) > least);
}

/** Waits until the chart's canvas has a pixel in colour. Its axes are grey. */
function untilDrawn(window: EditorWindow, chart: string) {
  const canvas = window.dashboard.getByRole("figure", { name: chart }).locator("canvas");
  return untilTolerant(() =>
    canvas.evaluate((element: HTMLCanvasElement) => {
      const { data } = element.getContext("2d")!.getImageData(0, 0, element.width, element.height);
      return data.some(
        (red, index) => index % 4 === 0 && Math.abs(data[index + 2]! - red) > 100 && data[index + 3]! > 200,
      );
    }),
  );
}

/** Makes the dashboard this wide, and gives the texts that are cut off or lie beyond its edge. */
async function cutOffAt(window: EditorWindow, width: number) {
  const frame = window.page.locator("iframe.webview.ready");
  await frame.evaluate((element, px) => element.style.setProperty("width", `${px}px`), width);
  const body = window.dashboard.locator("body");
  await untilTolerant(() => body.evaluate((_, px) => innerWidth === px, width));
  return body.locator("h3, p, .notes, .legend, button, .stacking td").evaluateAll((elements) =>
    elements
      .filter((element) => !element.closest("table:not(.stacking)"))
      .filter(
        (element) =>
          element.scrollWidth > element.clientWidth + 1 || element.getBoundingClientRect().right > innerWidth,
      )
      .map((element) => element.textContent),
  );
}

/** A sweep with flaky, broken and cancelled cases, a fix and a restart ends as one green table, whose export is right. */
async function seeSweepThrough(window: EditorWindow, project: Project) {
  project.write({ "fit.ts": FIT });
  configure(project, { "files.simpleDialog.enable": true });
  const cases = [0.001, 0.01, 0.1, 1].map((rate) => ({ rate, solver: rate === 0.1 ? "sgd" : "adam" }));
  const troupe = await project.connect();
  await troupe.executor("local", { retries: 1, backoff: { initialS: 0.01 } }).mapArray("fit.ts:fit", cases);
  await troupe.close();
  await window.command("View: Close All Editors");
  await window.command("Troupe: Open Dashboard");
  const card = window.dashboard.getByRole("article", { name: "Sweep", exact: true });
  const table = card.getByRole("table", { name: "Arguments and results of job-3" });
  const row = (name: RegExp) => table.getByRole("row", { name });
  const untilOrder = (indexes: string) =>
    untilTolerant(async () => (await table.locator("button.name").allInnerTexts()).join("") === indexes);
  await row(/ 3 running 1 adam 40 0\.0487805/).waitFor();
  await table.getByLabel("Select job-3_3").press("Space");
  const legends = card.getByRole("figure", { name: "Curves of loss" }).locator(".legend");
  await untilTolerant(async () => (await legends.allInnerTexts()).join() === "#3 0.0487805 at 40");
  await untilDrawn(window, "Curves of loss");
  await card.getByRole("button", { name: "Cancel Selected" }).click();
  await window.confirm("Cancel Jobs");
  await row(/ 3 cancelled 1 adam 40 0\.0487805/).waitFor();
  await row(/ 1 done attempt 2 /).waitFor();
  await row(/ 2 failed attempt 2 .*no such solver/).waitFor();

  project.write({ "fit.ts": FIT.replace("IS_FIXED = false", "IS_FIXED = true") });
  await project.json("stop");
  await window.dashboard.getByRole("button", { name: "Start Runtime" }).click();
  await card.getByRole("button", { name: "Retry Failed" }).click();
  await untilTolerant(async () => (await table.locator(".state.good").count()) === 4);
  await legends.getByText("0.0243902 at 40").waitFor();
  assert.equal(await card.getByRole("button", { name: /Retry|Cancel/ }).count(), 0);
  assert.equal(await table.locator(".cause").count(), 0);

  await table.getByRole("button", { name: "test.score" }).press("Enter");
  await untilOrder("3102");
  await untilDrawn(window, "test.score against rate");
  await card.getByLabel("against", { exact: true }).selectOption("solver");
  await card.getByRole("figure", { name: "test.score against solver" }).getByText("#2, 0.3 at sgd").waitFor();
  await card.getByLabel("Filter the cases").fill("scor < 1");
  await card.getByText(/There is no column "scor"/).waitFor();
  await card.getByLabel("Filter the cases").fill("rate > 0.001");
  await untilOrder("312");
  await card.getByRole("button", { name: "Export" }).click();
  await window.choices("Export job-3");
  await untilTolerant(async () =>
    (await window.quickInput.locator("input[type=text]").inputValue()).endsWith("job-3.csv"),
  );
  await window.quickInput.getByRole("button", { name: "OK" }).click();
  await window.notification("Wrote 3 rows of job-3 to job-3.csv").waitFor();
  assert.deepEqual(project.read("job-3.csv").split("\n"), [
    "id,state,rate,solver,test.score,note,step,loss",
    `job-3_3,DONE,1,adam,-1,'=adam,40,${1 / 41}`,
    `job-3_1,DONE,0.01,adam,-0.01,'=adam,40,${2 / 1.4}`,
    `job-3_2,DONE,0.1,sgd,0.30000000000000004,'=sgd,40,0.2`,
    "",
  ]);
}

describe("the dashboard", () => {
  const open = useEditor();

  it("draws load, says why it was scaled, and leads to a log and its frames, in a folder with a space and an accent", async () => {
    const { window, project } = await open(busyProject("mon café"));
    await window.waitForStatus(/healthy/);
    await window.command("Troupe: Open Dashboard");
    await window.dashboard.getByText("its charts appear here").waitFor();
    await window.dashboard.getByRole("row", { name: /The runtime.*\d+ MiB/ }).waitFor();

    const endLoad = await putUnderLoad(project);
    try {
      await untilAbove(window, "Requests/s", "all", 0);
      await untilAbove(window, "Requests/s", "errors", 0);
      await untilAbove(window, "Latency", "p50", 10);
      await untilAbove(window, "Replicas", "serving", 1);
      await window.dashboard.getByRole("figure", { name: "Batch sizes" }).waitFor();
      await window.dashboard
        .getByText(/goes from 1 to \d replicas: it had [\d.]+ requests running or waiting/)
        .waitFor();
      await window.dashboard.getByRole("row", { name: /Model.*bottleneck/ }).waitFor();
      await untilAbove(window, "Rows/s", "Model", 0);
      // The tree must keep up too, however often the status changes.
      await window.openSidebar();
      const traffic = await window.row(/^Traffic/).innerText();
      await untilTolerant(async () => (await window.row(/^Traffic/).innerText()) !== traffic);
      for (const width of [372, 250]) assert.deepEqual(await cutOffAt(window, width), []);
    } finally {
      await endLoad();
    }

    await window.dashboard.getByRole("button", { name: "Logs: Embedder" }).click();
    const frame = window.page.locator(".panel .detected-link", { hasText: /embed\.ts|café/ }).last();
    await untilTolerant(async () => {
      await frame.click({ modifiers: ["Control"], timeout: 5000 }).catch(() => {});
      return window.page.locator(".statusbar-item", { hasText: "Ln 10," }).isVisible();
    });
    // The page is discarded while it is hidden, and comes back with its history.
    await untilTolerant(async () => (await window.page.locator("iframe.webview").count()) === 0);
    await window.command("Troupe: Open Dashboard");
    await window.dashboard
      .getByText(/goes from 1 to \d replicas/)
      .first()
      .waitFor();
  });

  it("draws a lone request, leads from its errors to their line, and keeps history and range across a stop", async () => {
    const { window, project } = await open({ "shop.ts": SHOP, "troupe.json": "{}" });
    const [{ url }] = (await project.json("deploy", "shop.ts:Shop")).applications;
    await (await fetch(`${url}/cart`)).text();
    await window.command("Troupe: Open Dashboard");
    const card = cardOf(window, "Shop");
    await card.getByText("1 request and 1 error in 5 minutes").waitFor();
    await untilDrawn(window, "Latency");
    await card.getByRole("button", { name: "1 error" }).click();
    await card.getByText("TypeError: the cart is empty").waitFor();
    await card.getByRole("button", { name: /^Debug: GET/ }).waitFor();
    await window.dashboard.getByLabel("Range").selectOption("24 hours");
    await card.getByRole("button", { name: /^Source: GET/ }).click();
    await window.page.locator(".statusbar-item", { hasText: "Ln 3," }).waitFor();

    await window.command("View: Close All Editors");
    await project.json("stop");
    await window.command("Troupe: Open Dashboard");
    configure(project, { "workbench.colorTheme": "Default High Contrast" });
    await window.dashboard.locator("body.vscode-high-contrast").waitFor();
    await window.dashboard.getByRole("button", { name: "Start Runtime" }).click();
    await card.getByText("1 request and 1 error in 24 hours").waitFor();
    await untilDrawn(window, "Latency");
    await card.getByRole("button", { name: "1 error" }).click();
    await card.getByText("No request of these errors is kept.").waitFor();
  });

  it("sorts a sweep and the jobs by keyboard, opens a failed case, masks secrets, and sees a troubled sweep through", async () => {
    const { window, project } = await open(busyProject());
    await project.json("job", "run", "train.ts:train", "--each", "cases.jsonl", "--detach");
    await window.command("Troupe: Open Dashboard");
    const sweep = window.dashboard.getByRole("table", { name: /Arguments and results/ });
    await sweep.getByRole("row", { name: / 8 failed 1 4 .*the loss diverged/ }).waitFor();
    await sweep.getByRole("button", { name: "loss", exact: true }).press("Enter");
    await untilTolerant(async () =>
      /^\s*5\s+done\s+0\.01\s+4\s+0\.075\s+40/.test(await sweep.getByRole("row").nth(1).innerText()),
    );
    const jobs = window.dashboard.getByRole("table", { name: "Jobs" });
    assert.match(await jobs.getByRole("row").nth(1).innerText(), /^job-1_8\s+failed[^]*the loss diverged/);
    await jobs.getByRole("button", { name: "Job", exact: true }).press("Enter");
    await jobs.getByRole("row").nth(1).getByText("job-1_0").waitFor();

    project.write({
      "mixed.ts":
        "export const fit = (warm: object, main: object) => 1;\nexport const upload = (password: string) => 2;",
    });
    const executor = (await project.connect()).executor("local");
    await executor.batch(() => {
      void executor.submit("mixed.ts:fit", { lr: 0.1 }, { lr: 0.001 });
      void executor.submit("mixed.ts:upload", "hunter2");
    });
    for (const name of ["warm.lr", "main.lr", "password"]) await sweep.getByRole("button", { name }).waitFor();
    assert.doesNotMatch(await window.dashboard.locator("body").innerText(), /hunter2/);

    // The first sweep still has the whole width of the timeline to itself.
    const timeline = cardOf(window, "Timeline");
    const failed = timeline.getByRole("group", { name: "job-1 train.ts:train" }).locator(".failed");
    assert.ok((await failed.boundingBox())!.width > 20);
    await timeline.getByRole("listbox", { name: "Jobs over time" }).press("Home");
    await timeline.getByText(/^job-2_[01]$/).waitFor();
    await failed.click();
    await timeline.getByRole("button", { name: "Report: job-1_8" }).click();
    await window.page.locator(".view-line", { hasText: /layers\s=\s4/ }).waitFor();

    await seeSweepThrough(window, project);
  });

  it("shows a batcher's fill and flow, and leads from a failed pipeline to its cause", async () => {
    const { window, project } = await open({
      "shop.ts": SHOP,
      "rows.jsonl": '{"n":1}\n'.repeat(25),
      "troupe.json": "{}",
    });
    await project.json("batcher", "create", "orders", "--batch-size", "10");
    await project.json("batcher", "add", "orders", "rows.jsonl");
    await project.json("batcher", "next", "orders");
    await project.error("data", "rows.jsonl", "--map", "shop.ts:check", "--out", "checked.jsonl");
    await window.command("Troupe: Open Dashboard");
    await cardOf(window, "orders").getByText("25 rows in and 10 out in 5 minutes").waitFor();
    await untilAbove(window, "Fill", "held", 14);
    await cardOf(window, /checked.jsonl/)
      .getByText("a price is negative")
      .first()
      .click();
    await window.page
      .locator(".view-line", { hasText: /throw\snew\sRangeError/ })
      .first()
      .waitFor();
  });

  it("explains a restart, shows a hostile name as plain text everywhere, and lets no inline script run", async () => {
    const { window, project } = await open(busyProject());
    const shows = (locator) =>
      untilTolerant(async () =>
        (await locator.allInnerTexts())
          .join()
          .replaceAll("\u200b", "")
          .replaceAll("\u00a0", " ")
          .includes(HOSTILE.slice(0, 55)),
      );
    const kill = async () => process.kill((await project.json("actor", "list"))[0].pid, "SIGKILL");
    await project.json("actor", "register", "score.ts:Model", "--name", HOSTILE, "--max-restarts", "1");
    await kill();
    await window.command("Troupe: Open Dashboard");
    await window.dashboard
      .getByText(`Actor "${HOSTILE}" restarts (1 time so far): its process was killed by SIGKILL`)
      .waitFor();
    const actors = window.dashboard.getByRole("table", { name: "Actors" });
    await actors.getByRole("row", { name: /alive 1 restart last crash: SIGKILL/ }).waitFor();
    await actors.getByRole("button", { name: `Source: ${HOSTILE}` }).click();
    await shows(window.lens(/onerror/));
    await window.openSidebar();
    await shows(window.row(/onerror/));
    await window.command("Troupe: Reload Actor");
    await shows(window.quickInput.locator(".label-name"));
    await window.page.keyboard.press("Enter");
    await shows(window.page.locator(".monaco-dialog-box"));
    await window.confirm("Reload");
    await shows(window.notification("runs the current code"));
    await kill();
    await window.waitForStatus(/unhealthy/);
    await window.statusBar.hover();
    await shows(window.page.locator(".monaco-hover"));
    const injected = 'img[src="x"], [href*="reloadWindow"], [data-href*="reloadWindow"], .monaco-hover .codicon-bug';
    assert.equal(await window.page.locator(injected).count(), 0);

    await window.command("Troupe: Open Dashboard");
    await shows(window.dashboard.getByRole("listitem"));
    await shows(actors.getByRole("row", { name: /dead.*SIGKILL/ }));
    assert.equal(await window.dashboard.locator("img, a").count(), 0);
    const hasRun = await window.dashboard.locator("body").evaluate((body: any) => {
      body.append(
        Object.assign(body.ownerDocument.createElement("script"), { textContent: "document.body.dataset.ran = 1" }),
      );
      return "ran" in body.dataset;
    });
    assert.equal(hasRun, false);
  });
});
