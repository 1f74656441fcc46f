// Takes the pictures of the README and the docs in a real VS Code: npm run screenshot
// The other themes' are left in .vscode-test/screenshots, to be looked over.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Project, REPOSITORY } from "../support/project";
import { busyProject, putUnderLoad } from "./busy-project";
import { InstalledEditor } from "./installed-editor";
import { configure, type EditorWindow } from "./window";

const THEMES = { light: "Light Modern", contrast: "Default High Contrast", dark: "Dark Modern" };
const SETTINGS = { "debug.toolBarLocation": "commandCenter", "debug.inlineValues": "on" };

const BROKEN = `export class Broken {
  constructor() {
    throw new Error("no database");
  }

  fetch() {
    return new Response("ok");
  }
}
`;

async function inWindow(
  project: Project,
  act: (window: EditorWindow, take: (name: string) => Promise<void>) => Promise<void>,
) {
  const editor = await InstalledEditor.start({ settings: SETTINGS });
  const window = await editor.open(project.root);
  const take = async (name: string) => {
    await window.page.mouse.move(20, 560);
    for (const [suffix, theme] of Object.entries(THEMES)) {
      configure(project, { "workbench.colorTheme": theme });
      await sleep(2500);
      // It shows the paths of the machine that takes the picture, and comes back with each theme.
      for (const close of await window.page.locator(".exception-widget .action-label").all()) await close.click();
      const path = await window.screenshot(`${name}-${suffix}`);
      if (suffix === "dark" && PUBLISHED.includes(name))
        copyFileSync(path, join(REPOSITORY, "docs", "images", `${name}.png`));
    }
  };
  await act(window, take).finally(() => editor.close());
}

const PUBLISHED = ["editor", "report", "failure", "dashboard", "sweep"];

async function main() {
  await using sample = new Project({}, "quickstart");
  await sample.json("init", "--sample");
  await sample.cli("run", "main.ts");
  await inWindow(sample, async (window, take) => {
    await window.openFile("fit.ts");
    await window.lens(/^Debug$/).click();
    await window.answer("fitSlope(rate", "[1]");
    await window.pausedOnError();
    await window.command("View: Toggle Panel Visibility");
    await window.openSidebar();
    await take("editor");
  });

  await using busy = busyProject("search");
  await inWindow(busy, async (window, take) => {
    await window.openSidebar();
    await window.command("Troupe: Open Dashboard");
    await take("empty");
    const endLoad = await putUnderLoad(busy);
    await sleep(20_000);
    await take("dashboard");
    const sweep = window.dashboard.getByRole("article", { name: "Sweep", exact: true });
    await sweep.getByRole("button", { name: "loss", exact: true }).click();
    await sweep.evaluate((article: any) => article.scrollIntoView());
    await take("sweep");
    await window.dashboard
      .getByRole("region", { name: "Workers" })
      .evaluate((section: any) => section.scrollIntoView());
    await take("workers");
    await endLoad();

    busy.write({ "broken.ts": BROKEN });
    busy.write({ "troupe.json": JSON.stringify({ clusters: { rehearsal: { type: "local", node: "node-22" } } }) });
    await Promise.all([
      busy.cli("deploy", "broken.ts:Broken"),
      busy.cli("actor", "register", "score.ts:Model", "--name", "model", "--cluster", "rehearsal"),
    ]);
    await window.dashboard.getByRole("article", { name: "Broken" }).scrollIntoViewIfNeeded();
    await take("failing");
    await window.command("View: Close All Editors");
    await window.clickRow(/^Broken,/);
    await window.lens("Show Logs").waitFor();
    await take("failure");
    await window.command("View: Close All Editors");
    await window.command("Troupe: Show Failure Report");
    await window.pick("Show Failure Report", "job-1_8");
    await take("report");
  });
}

void main();
