import assert from "node:assert/strict";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { untilTolerant } from "../support/wait";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

const FILL = `fill() {
    const { storage } = currentActor();
    for (let n = 0; n < 25; n++) storage.set(["hit", n], { page: "/docs/" + n });
    storage.set("user:ada", { about: "a long text ".repeat(20), last: "the end" });
  }`;

async function browseEntries(window: EditorWindow) {
  await window.rowAction(/^hits, alive/, "Inspect Actor");
  await window.editorWith(/storage:\s20\sentries,\sand\sthere\sare\smore/).waitFor();
  await window.lens("Open Value").waitFor();
  await window.screenshot("actor entries");
  await window.lens("Next Page").click();
  await window.editorWith(/storage:\s6\sentries\sfrom\s\["hit",\s19\]/).waitFor();
  await window.lens("Previous Page").waitFor();
  await window.lens("Show from the End").click();
  await window.editorWith(/last\sfirst/).waitFor();
  await window.lens("Show from the Start").waitFor();
  await window.lens("Filter by Prefix").click();
  await window.answer("What the keys begin with", "user:");
  await window.editorWith(/1\sentry\swith\sthe\sprefix\s"user:"/).waitFor();
  await window.lens("Next Page").waitFor({ state: "detached" });
  await window.lens("Open Value").click();
  await window.editorWith(/last:\s'the\send'/).waitFor();
  await window.screenshot("actor entry");
  await window.command("View: Close All Editors");
}

async function projectWithHits() {
  const project = new Project({ "counter.ts": COUNTER, "job.ts": "export function job() {}" });
  const troupe = await project.connect();
  const options = { name: "hits", args: [40], durable: true, lifetime: "detached" as const };
  await (await troupe.actors.spawn("counter.ts:Counter", options)).add(2);
  return project;
}

describe("a live actor in the editor", () => {
  const open = useEditor();

  it("shows its state, keeps it through a reload and a crash, and is reset and killed after asking", async () => {
    const { window, project } = await open(await projectWithHits());
    await window.openSidebar();
    await window.rowAction(/^hits, alive · durable/, "Inspect Actor");
    await window.editorWith(/total:\s42/).waitFor();

    const edited = COUNTER.replace("total += n", "total += 2 * n").replace("echo(", `${FILL}\n  echo(`);
    project.write({ "counter.ts": `import { currentActor } from "troupe";\n${edited}` });
    await window.waitForStatus(/outdated code/);
    await window.command("Troupe: Reload Actor");
    await window.pick("Reload Actor", "hits");
    await window.notification("hits runs the current code").waitFor();
    await window.waitForStatus(/: healthy · 1 actor$/);
    assert.equal(await project.json("actor", "call", "hits", "add", "1"), 44);
    await project.json("actor", "call", "hits", "fill");

    process.kill(await project.json("actor", "call", "hits", "pid"), "SIGKILL");
    await window.row(/^hits, alive · 1 restart.* · durable · .* in storage/).waitFor();
    await browseEntries(window);
    await window.command("Troupe: Reset Actor State");
    await window.pick("Reset Actor State", "hits");
    await window.confirm("Discard");
    await untilTolerant(async () => (await project.json("actor", "inspect", "hits")).state?.total === 40);
    await window.rowAction(/^hits, alive/, "Inspect Actor");
    await window.editorWith(/total:\s40/).waitFor();
    await window.editorWith(/Last\scrash:.*SIGKILL/).waitFor();

    await window.command("Troupe: Kill Actor");
    await window.pick("Kill Actor", "hits");
    await window.confirm("Kill");
    await window.row(/^hits/).waitFor({ state: "detached" });
    assert.deepEqual((await project.json("status")).actors, []);
  });

  it("keeps its name, and goes on logging, beside an actor whose constructor throws", async () => {
    const { window, project } = await open(await projectWithHits());
    await window.waitForStatus(/healthy · 1 actor/);
    await window.command("Troupe: Register Actor");
    await window.pick("Register Actor", "Broken");
    await window.type("The name to call", "hits");
    await window.type("belongs to a live actor", "broken");
    await window.answer("The name to call");
    await window
      .notification(/no database \(counter.ts:12:/)
      .getByRole("button", { name: "Open counter.ts:12" })
      .click();
    await window.cursorAt("counter.ts", 12);
    await window.waitForStatus(/1 dead actor/);

    await window.command("Troupe: Show Logs");
    await window.pick("Show Logs", "hits");
    await project.json("actor", "call", "hits", "say", "from-the-terminal");
    await window.outputLine(/^from-the-terminal$/).waitFor();

    await window.openSidebar();
    await window.rowAction(/^broken, dead/, "Kill Actor");
    await window.row(/^broken/).waitFor({ state: "detached" });
    await window.waitForStatus(/: healthy · 1 actor$/);
  });
});
