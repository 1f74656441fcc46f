import assert from "node:assert/strict";
import { Project } from "../support/project";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

const WEB = `export class Web {
  fetch(request: Request) {
    if (request.url.endsWith("/bad")) throw new Error("no such word");
    return new Response("ok");
  }
}`;
const TALLY = "export class Tally {\n  add() { return 1; }\n}";
const BROKEN = 'export class Broken {\n  constructor() {\n    throw new Error("no database");\n  }\n}';
const SCORE = `export function score(rows: { n: number }[]) {
  if (rows.some(({ n }) => n === 2)) throw new RangeError("two is too many");
  return rows;
}`;

const descriptionOf = (window: EditorWindow, row: RegExp) => window.row(row).locator(".label-description").innerText();
const leftOf = async (window: EditorWindow, row: RegExp) =>
  (await window.row(row).locator(".label-name").boundingBox())!.x;

describe("failures in the editor", () => {
  const open = useEditor();

  it("keeps a killed replica and a failed request in view until each has been seen, also through a reload", async () => {
    const project = new Project({ "web.ts": WEB });
    const { applications } = await project.json("deploy", "web.ts:Web", "--route", "/words");
    const [{ url, deployments }] = applications;
    const { window } = await open(project);
    await window.openSidebar();
    await window.row(/^Web, running/).waitFor();
    assert.equal(await window.row(/./).count(), 2);
    assert.equal(await descriptionOf(window, /^Web,/), "/words · running · 1 replica");
    assert.ok((await leftOf(window, /^Web,/)) > (await leftOf(window, /^Applications,/)));

    process.kill(deployments[0].replicas[0].pid, "SIGKILL");
    await window.row(/^Web, running · 1 restart: SIGKILL/).waitFor();
    await window.row(/^Applications, 1 new failure/).waitFor();
    await window.waitForBadge(1);
    await window.waitForStatus(/1 new failure/);
    await window.clickRow(/^Web,/);
    await window.editorWith(/Web.crashed.*SIGKILL/).waitFor();
    await window.waitForBadge(0);

    assert.equal((await fetch(`${url}/bad`)).status, 500);
    await window.waitForBadge(1);
    await window.reload();
    await window.waitForBadge(1);
    await window.clickRow(/^GET .*bad, no such word/);
    await window.editorWith(/failed.in.Web/).waitFor();
    await window.page.locator(".tab", { hasText: "web.ts" }).waitFor();
    await window.waitForBadge(0);
    await window.row(/^Web, running · 1 restart: SIGKILL/).waitFor();
  });

  it("leads from a dead actor and a failed pipeline to their causes, and from a healthy row to its source", async () => {
    const files = { "broken.ts": BROKEN, "tally.ts": TALLY, "score.ts": SCORE, "in.csv": "n\n1\n2\n" };
    const project = new Project(files);
    await project.json("actor", "register", "tally.ts:Tally", "--name", "tally");
    await project.error("actor", "register", "broken.ts:Broken", "--name", "broken");
    await project.error("data", "in.csv", "--map", "score.ts:score", "--out", "out.jsonl");
    const { window } = await open(project);
    await window.waitForBadge(2);
    await window.waitForStatus(/Troupe: 1 dead actor/);

    await window.statusBar.click();
    await window.editorWith(/broken.is.dead.*no.database/).waitFor();
    await window.page.locator(".tab", { hasText: "broken.ts" }).waitFor();
    await window.lens("Restart").waitFor();
    assert.match(await descriptionOf(window, /^broken,/), /^no database/);
    await window.row(/^Actors, 1 failing/).waitFor();
    await window.row(/^broken,/).hover();
    await window
      .row(/^broken,/)
      .getByRole("button", { name: "Restart Actor" })
      .waitFor();

    // The title's button is about no row, although the dead actor's has the focus.
    await window.clickRow(/^broken,/);
    await window.sidebar.locator(".title-actions").getByRole("button", { name: "Register Actor" }).click();
    await window.quickInput.locator(".quick-input-list-entry", { hasText: "Tally" }).waitFor();
    await window.page.keyboard.press("Escape");

    await window.clickRow(/out.jsonl, failed/);
    await window.editorWith(/out.jsonl.failed.*two.is.too.many/).waitFor();
    await window.page.locator(".tab", { hasText: "score.ts" }).waitFor();
    await window.waitForBadge(1);

    await window.clickRow(/^tally,/);
    await window.editorWith(/class.Tally/).waitFor();
    project.write({ "tally.ts": TALLY.replace("return 1", "return 2") });
    await window.row(/^tally, alive · outdated code/).waitFor();
    await window.lens("outdated: Reload tally").waitFor();
    await window.rowAction(/^tally,/, "Reload Actor");
    await window.confirm("Reload");
    await window.notification("tally runs the current code").waitFor();
    assert.equal(await project.json("actor", "call", "tally", "add"), 2);
  });

  it("gives a crash of the runtime one notice that names what was lost, and offers Start first after a stop", async () => {
    const project = new Project({ "tally.ts": TALLY });
    await project.json("actor", "register", "tally.ts:Tally", "--name", "tally");
    const { window } = await open(project);
    await window.openSidebar();
    await window.row(/^tally, alive/).waitFor();
    for (const name of ["Register Actor", "Deploy", "Run Job"]) {
      await window.sidebar.locator(".title-actions").getByRole("button", { name, exact: true }).waitFor();
    }

    const { pid } = project.runtime;
    await project.killRuntime();
    await window.notification(/runtime crashed.*the memory of tally/).waitFor();
    await window.reload();
    await window.waitForBadge(1);
    await window.clickRow(/^Runtime, crashed/);
    await window.editorWith(new RegExp(`process.${pid}.*killed`)).waitFor();
    await window.waitForStatus(/: healthy · 1 actor$/);
    assert.equal(await window.notification(/runtime crashed/).count(), 0);

    await window.command("Troupe: Stop Runtime");
    const first = window.sidebar.locator(".welcome-view").locator("a").first();
    await first.filter({ hasText: "Start Runtime" }).click();
    await window.row(/^tally, alive/).waitFor();
  });
});
