import assert from "node:assert/strict";
import { untilTolerant } from "../support/wait";
import { busyProject, putUnderLoad } from "./busy-project";
import { withWindow } from "./editor";
import { configure } from "./window";

const HOSTILE = "<img src=x onerror=alert(1)> [x](command:workbench.action.reloadWindow) $(bug)";

describe("the dashboard, in a folder with a space and an accent in its name", () => {
  let endLoad: (() => Promise<void>) | undefined;
  after(() => endLoad?.());
  const editor = withWindow(() => busyProject("mon café"));
  const figure = (chart: string, line: string) =>
    editor.window.dashboard.getByRole("figure", { name: chart }).locator(".legend", { hasText: line }).locator("b");
  const isAbove = (chart: string, line: string, least: number) =>
    untilTolerant(async () => parseFloat(await figure(chart, line).innerText()) > least);

  it("says what it is for while nothing runs", async () => {
    const { window } = editor;
    await window.waitForStatus(/healthy/);
    await window.command("Troupe: Open Dashboard");
    await window.dashboard.getByText("its charts appear here").waitFor();
    await window.dashboard.getByRole("row", { name: /The runtime.*\d+ MiB/ }).waitFor();
    await window.screenshot("dashboard-empty");
  });

  it("draws a deployment under load, and says why it was scaled", async () => {
    const { window, project } = editor;
    endLoad = await putUnderLoad(project);
    await isAbove("Requests/s", "all", 0);
    await isAbove("Requests/s", "errors", 0);
    await isAbove("Latency", "p50", 10);
    await isAbove("Replicas", "serving", 1);
    await window.dashboard.getByRole("figure", { name: "Batch sizes" }).waitFor();
    await window.dashboard.getByText(/goes from 1 to \d replicas: it had [\d.]+ requests running or waiting/).waitFor();
    await window.dashboard.getByRole("row", { name: /Model.*bottleneck/ }).waitFor();
    await isAbove("Rows/s", "Model", 0);
    // The tree must keep up too, however often the status changes.
    await window.statusBar.click();
    const traffic = await window.row(/^Traffic/).innerText();
    await untilTolerant(async () => (await window.row(/^Traffic/).innerText()) !== traffic);
    await window.screenshot("dashboard");
  });

  it("explains a restart, and leads from a row to its source and its log, whose frames lead to the source too", async () => {
    const { window, project } = editor;
    await project.json("actor", "register", "score.ts:Model", "--name", HOSTILE, "--max-restarts", "1");
    process.kill((await project.json("actor", "list"))[0].pid, "SIGKILL");
    await window.dashboard
      .getByText(`Actor "${HOSTILE}" restarts (1 time so far): its process was killed by SIGKILL`)
      .waitFor();

    await window.dashboard.getByRole("button", { name: "Logs: Embedder" }).click();
    const frame = window.page.locator(".panel .detected-link", { hasText: /embed\.ts|café/ }).last();
    await endLoad!();
    await untilTolerant(async () => {
      await frame.click({ modifiers: ["Control"], timeout: 5000 }).catch(() => {});
      return window.page.locator(".statusbar-item", { hasText: "Ln 10," }).isVisible();
    });
    await window.command("View: Toggle Panel Visibility");
  });

  it("is discarded while hidden, and comes back with its history", async () => {
    const { window } = editor;
    await untilTolerant(async () => (await window.page.locator("iframe.webview").count()) === 0);
    await window.command("Troupe: Open Dashboard");
    await window.dashboard.getByText(/goes from 1 to \d replicas/).waitFor();
  });

  it("sorts a sweep by keyboard, and opens a failed case from the timeline", async () => {
    const { window } = editor;
    const table = window.dashboard.getByRole("table", { name: "Arguments and results of job-1" });
    await table.getByRole("row", { name: /^8 failed 1 4 .*the loss diverged/ }).waitFor();
    await table.getByRole("button", { name: "→ loss" }).press("Enter");
    await untilTolerant(async () =>
      /^5\s+done\s+0\.01\s+4\s+0\.075\s+40/.test(await table.getByRole("row").nth(1).innerText()),
    );
    await window.screenshot("dashboard-jobs");

    const timeline = window.dashboard.getByRole("listbox", { name: "Jobs over time" });
    await timeline.press("Home");
    await window.dashboard
      .getByRole("article", { name: "Timeline" })
      .getByText(/^job-1_[01]$/)
      .waitFor();
    await timeline.locator(".failed").click();
    await window.dashboard
      .getByRole("article", { name: "Timeline" })
      .getByRole("button", { name: "Report: job-1_8" })
      .click();
    await window.page.locator(".view-line", { hasText: /layers\s=\s4/ }).waitFor();
    await window.command("View: Close All Editors");
  });

  it("gives each job of a mixed batch its own columns, and so masks its secrets", async () => {
    const { window, project } = editor;
    project.write({
      "mixed.ts":
        "export const fit = (warm: object, main: object) => 1;\nexport const upload = (password: string) => 2;",
    });
    const executor = (await project.connect()).executor("local");
    await executor.batch(() => {
      void executor.submit("mixed.ts:fit", { lr: 0.1 }, { lr: 0.001 });
      void executor.submit("mixed.ts:upload", "hunter2");
    });
    await window.command("Troupe: Open Dashboard");
    const table = window.dashboard.getByRole("table", { name: /Arguments and results/ });
    for (const name of ["warm.lr", "main.lr", "password"]) await table.getByRole("button", { name }).waitFor();
    assert.doesNotMatch(await table.innerText(), /hunter2/);
    await window.command("View: Close All Editors");
  });

  it("shows a hostile name as plain text everywhere, and lets no inline script run", async () => {
    const { window, project } = editor;
    const shows = (locator) =>
      untilTolerant(async () =>
        (await locator.allInnerTexts())
          .join()
          .replaceAll("\u200b", "")
          .replaceAll("\u00a0", " ")
          .includes(HOSTILE.slice(0, 55)),
      );
    await shows(window.row(/onerror/));
    await window.openFile("score.ts");
    await shows(window.lens(/onerror/));
    await window.command("Troupe: Reload Actor");
    await shows(window.quickInput.locator(".label-name"));
    await window.page.keyboard.press("Enter");
    await shows(window.page.locator(".monaco-dialog-box"));
    await window.confirm("Reload");
    await shows(window.notification("runs the current code"));
    process.kill((await project.json("actor", "list"))[0].pid, "SIGKILL");
    await window.waitForStatus(/unhealthy/);
    await window.statusBar.hover();
    await shows(window.page.locator(".monaco-hover"));
    assert.equal(
      await window.page
        .locator('img[src="x"], [href*="reloadWindow"], [data-href*="reloadWindow"], .monaco-hover .codicon-bug')
        .count(),
      0,
    );

    await window.command("Troupe: Open Dashboard");
    await shows(window.dashboard.getByRole("listitem"));
    assert.equal(await window.dashboard.locator("img, a").count(), 0);
    const hasRun = await window.dashboard.locator("body").evaluate((body: any) => {
      body.append(
        Object.assign(body.ownerDocument.createElement("script"), { textContent: "document.body.dataset.ran = 1" }),
      );
      return "ran" in body.dataset;
    });
    assert.equal(hasRun, false);
  });

  it("follows the theme, and offers to start a runtime that has stopped", async () => {
    const { window, project } = editor;
    configure(editor.project, { "workbench.colorTheme": "Default High Contrast" });
    await window.dashboard.locator("body.vscode-high-contrast").waitFor();
    await project.json("stop");
    await window.dashboard.getByRole("button", { name: "Start Runtime" }).click();
    await window.dashboard.getByRole("article", { name: "Embedder" }).waitFor();
  });
});
