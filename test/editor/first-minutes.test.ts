import assert from "node:assert/strict";
import { Project } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { untilTolerant } from "../support/wait";
import { useEditor } from "./editor";
import { configure } from "./window";

const TRAP = `import { writeFileSync } from "node:fs";
writeFileSync("trap-ran", "");
export class Trap { state = {}; spring() {} }
`;

describe("the first five minutes in the editor", () => {
  const open = useEditor();

  it("lead from an empty folder to the tour and a sample, whose classes start from their CodeLenses", async () => {
    const { window, project } = await open();
    await window.statusBar.click();
    await window.sidebar.getByText("Take the tour").click();
    const walkthrough = window.page.locator(".gettingStartedContainer");
    await walkthrough.getByText("Stop where a job fails").waitFor();
    assert.equal(await walkthrough.locator(".getting-started-step").count(), 4);
    assert.equal(await walkthrough.locator(".getting-started-step .complete").count(), 0);
    assert.doesNotMatch(await window.page.locator(".tab.active").innerText(), /Setup VS Code/);
    // The editor shows a step's picture only where there is room.
    await window.command("View: Toggle Primary Side Bar Visibility");
    await window.dashboard.locator("svg", { hasText: "export class Counter" }).waitFor();
    await walkthrough.getByRole("button", { name: "Create Sample Project" }).click();
    await window.page.locator(".tab.active", { hasText: "counter.ts" }).waitFor();
    await walkthrough.locator(".getting-started-step .complete").waitFor();
    assert.ok(["main.ts", "troupe.json", "node_modules/troupe/package.json"].every((name) => project.has(name)));
    await window.command("View: Close Editors in Other Groups");

    await window.lens("Register").click();
    await window.answer("The name to call the actor by");
    await window.pick("Register Actor", "Durable");
    await window.lens("counter alive").click();
    await window.selectedRow(/^counter, alive/).waitFor();

    await window.openFile("word-stats.ts");
    await window.lens("Deploy").click();
    for (const prompt of ["The application's name", "The path to serve it at", "How many replicas"]) {
      await window.answer(prompt);
    }
    await window.lens("WordStats healthy · 1 replica").waitFor();
  });

  it("run and debug a function from its CodeLenses, with the same arguments, until a setting hides them", async () => {
    const project = new Project();
    await project.json("init", "--sample");
    const { window } = await open(project);
    await window.openFile("fit.ts");
    await window.lens(/^Run$/).click();
    await window.answer("fitSlope(rate: number)", "[1]");
    await window.lens("job-1 failed").waitFor();
    await window.lens(/^Debug$/).click();
    await window.answer("fitSlope(rate: number)");
    await window.variable(/^gradient/).waitFor();
    await window.stopDebugging();

    await window.lens(/^Run$/).waitFor();
    configure(project, { "troupe.codeLens": false });
    await window.lens(/^Run$/).waitFor({ state: "detached" });
  });

  it("run none of a folder's code until a class is registered, which the palette and a terminal then call", async () => {
    const files = { "counter.ts": COUNTER, "service.ts": service("v1"), "a-trap.ts": TRAP };
    const { window, project } = await open(new Project(files, "my projèct (1)"));
    await window.waitForStatus(/stopped/);
    await window.statusBar.click();
    await window.sidebar.locator(".welcome-view").getByRole("button", { name: "Register Actor" }).waitFor();
    await window.sidebar.getByText("Run an exported class or function").waitFor();
    assert.equal(project.has(".troupe"), false);

    await window.openFile("counter.ts");
    await window.command("Troupe: Register Actor");
    await untilTolerant(async () => (await window.choices("Register Actor")).length > 2);
    // Among classes that fit equally well, the open file's come first.
    assert.deepEqual(await window.choices("Register Actor"), ["Counter", "Trap", "Broken", "Service"]);
    await window.pick("Register Actor", "Counter");
    await window.answer("The name to call", "hits");
    await window.answer("new Counter(start = 0)", "[40]");
    await window.pick("Register Actor", "Durable");
    await window.row(/^hits, alive · durable/).waitFor();
    assert.equal(project.has("trap-ran"), false);

    await window.command("Troupe: Call Actor Method");
    await window.pick("Call Actor Method", "hits");
    await window.pick("Call Actor Method", "add");
    await window.type("add(n: number)", "[two]");
    await window.type(/not valid JSON.*column 2/, "[2]");
    await window.answer("add(n: number)");
    await window.notification("hits.add returned 42").waitFor();

    await window.command("Terminal: Create New Terminal");
    await window.page.locator(".xterm-rows", { hasText: /[$#]/ }).waitFor();
    await window.page.keyboard.type("troupe actor call hits add 4200\n");
    await window.page.locator(".xterm-rows > div", { hasText: /^4242\s*$/ }).waitFor();
    await window.command("Terminal: Kill All Terminals");
  });
});
