// Takes the README's screenshot in a real VS Code: npm run screenshot
import { copyFileSync, cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";
import { EditorWindow } from "./window";

async function main() {
  await using project = new Project({}, "quickstart");
  cpSync(join(REPOSITORY, "examples", "quickstart"), project.root, {
    recursive: true,
    filter: (path) => !path.includes(".troupe"),
  });
  await project.cli("run", "main.ts");
  await project.cli("stop");
  const window = await EditorWindow.open(project, {
    settings: { "debug.toolBarLocation": "commandCenter", "debug.inlineValues": "on" },
  });
  try {
    const { page } = window;
    await window.openFile("fit.ts");
    await window.command("Troupe: Debug-Run Job");
    await window.pick("Debug-Run Job", "fitSlope");
    await window.answer("fitSlope(rate", "[1]");
    await page.locator(".exception-widget").waitFor();
    await window.command("View: Toggle Panel Visibility");
    await window.statusBar.click();
    await window.row(/^job-2/).waitFor();
    await page.mouse.move(900, 600);
    mkdirSync(join(REPOSITORY, "docs", "images"), { recursive: true });
    copyFileSync(await window.screenshot("readme"), join(REPOSITORY, "docs", "images", "editor.png"));
  } finally {
    await window.close();
  }
}

void main();
