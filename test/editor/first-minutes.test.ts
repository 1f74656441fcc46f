import assert from "node:assert/strict";
import { Project } from "../support/project";
import { range } from "../support/rows";
import { untilTolerant } from "../support/wait";
import { withWindow } from "./editor";
import { configure } from "./window";

describe("the first five minutes, in an empty folder", () => {
  const editor = withWindow(() => new Project(), {
    settings: { "typescript.validate.enable": true, "typescript.tsserver.useSyntaxServer": "never" },
  });

  it("leads from the welcome to the walkthrough, and from that to a sample", async () => {
    const { window, project } = editor;
    await window.statusBar.click();
    await window.screenshot("welcome");
    await window.sidebar.getByText("Take the tour").click();
    const walkthrough = window.page.locator(".gettingStartedContainer");
    await walkthrough.getByText("Stop where a job fails").waitFor();
    assert.equal(await walkthrough.locator(".getting-started-step").count(), 4);
    assert.doesNotMatch(await window.page.locator(".tab.active").innerText(), /Setup VS Code/);
    // The editor shows a step's picture only where there is room.
    await window.command("View: Toggle Primary Side Bar Visibility");
    await window.dashboard.locator("svg", { hasText: "export class Counter" }).waitFor();
    await window.screenshot("walkthrough");
    await walkthrough.getByRole("button", { name: "Create Sample Project" }).click();
    await window.page.locator(".tab.active", { hasText: "counter.ts" }).waitFor();
    await walkthrough.locator(".getting-started-step .complete").waitFor();
    assert.ok(["main.ts", "troupe.json", "node_modules/troupe/package.json"].every((name) => project.has(name)));
    await window.command("View: Close Editors in Other Groups");
  });

  it("registers a class from its CodeLens, which then shows the actor", async () => {
    const { window } = editor;
    await window.lens("Register").click();
    await window.answer("The name to call the actor by");
    await window.pick("Register Actor", "Durable");
    await window.lens("counter alive").click();
    await window.sidebar.getByRole("treeitem", { name: /^counter, alive/, selected: true }).waitFor();
  });

  it("deploys a class from its CodeLens", async () => {
    const { window } = editor;
    await window.openFile("word-stats.ts");
    await window.lens("Deploy").click();
    for (const prompt of ["The application's name", "The path to serve it at", "How many replicas"])
      await window.answer(prompt);
    await window.lens("WordStats healthy · 1 replica").waitFor();
    await window.screenshot("code-lens");
    await window.tidy();
  });

  it("runs a function from its CodeLens, offers the same arguments again, and debugs it", async () => {
    const { window } = editor;
    await window.openFile("fit.ts");
    await window.lens(/^Run$/).click();
    await window.answer("fitSlope(rate: number)", "[1]");
    await window.lens("job-1 failed").waitFor();
    await window.lens(/^Debug$/).click();
    await window.answer("fitSlope(rate: number)");
    await window.page
      .locator(".debug-variables")
      .getByRole("treeitem", { name: /^gradient/ })
      .waitFor();
    await window.page.keyboard.press("Shift+F5");
    await window.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
    await window.tidy();
  });

  it("has no CodeLens once the setting says so", async () => {
    const { window } = editor;
    configure(editor.project, { "troupe.codeLens": false });
    await window.lens(/^Run$/).waitFor({ state: "detached" });
  });

  it("has the troupe command in its terminal", async () => {
    const { window } = editor;
    await window.command("Terminal: Create New Terminal");
    await window.page.locator(".xterm-rows", { hasText: /[$#]/ }).waitFor();
    await window.page.keyboard.type("troupe actor call counter add 4242\n");
    await window.page.locator(".xterm-rows > div", { hasText: /^4242\s*$/ }).waitFor();
    await window.command("Terminal: Kill All Terminals");
  });

  it("pages and filters hundreds of actors, and keeps its selection while they change", async () => {
    const { window, project } = editor;
    const troupe = await project.connect();
    const spawn = (index: number) =>
      troupe.actors.spawn("counter.ts:Counter", { name: `tally-${index}`, shared: true });
    await window.statusBar.click();
    await window.row(/^counter, alive/).click();
    await Promise.all(range(0, 250).map(spawn));
    await window.row(/^Actors, 251/).waitFor();
    await window.sidebar.getByRole("treeitem", { name: /^counter, alive/, selected: true }).waitFor();

    await untilTolerant(() => window.page.keyboard.press("End").then(() => window.row(/^151 more/).isVisible()));
    await window.row(/^151 more/).click();
    await untilTolerant(() => window.page.keyboard.press("End").then(() => window.row(/^51 more/).isVisible()));
    await window.command("Troupe: Filter");
    await window.answer("Words of a name", "alive TALLY-24");
    await window.row(/^Actors, 11/).waitFor();
    await window.row(/^tally-249/).waitFor();
    await window.screenshot("filter");
  });
});
