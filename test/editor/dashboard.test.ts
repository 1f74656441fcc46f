import assert from "node:assert/strict";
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

  it("sorts a sweep and the jobs by keyboard, opens a failed case from the timeline, and masks a mixed batch's secrets", async () => {
    const { window, project } = await open(busyProject());
    await project.json("job", "run", "train.ts:train", "--each", "cases.jsonl", "--detach");
    await window.command("Troupe: Open Dashboard");
    const sweep = window.dashboard.getByRole("table", { name: /Arguments and results/ });
    await sweep.getByRole("row", { name: /^8 failed 1 4 .*the loss diverged/ }).waitFor();
    await sweep.getByRole("button", { name: "→ loss" }).press("Enter");
    await untilTolerant(async () =>
      /^5\s+done\s+0\.01\s+4\s+0\.075\s+40/.test(await sweep.getByRole("row").nth(1).innerText()),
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
