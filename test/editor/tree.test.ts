import assert from "node:assert/strict";
import { Project } from "../support/project";
import { range } from "../support/rows";
import { COUNTER } from "../support/sources";
import { untilTolerant } from "../support/wait";
import { useEditor } from "./editor";

describe("the tree", () => {
  const open = useEditor();

  it("follows what is done elsewhere, keeps its selection meanwhile, and pages and filters hundreds of rows", async () => {
    const project = new Project({ "counter.ts": COUNTER, "job.ts": "export function job() {}" });
    const { actors, batchers } = await project.connect();
    const spawn = (name: string) => actors.spawn("counter.ts:Counter", { name, shared: true });
    await spawn("counter");
    const { window } = await open(project);
    await window.openSidebar();
    await window.clickRow(/^counter, alive/);

    // The editor gives a button in the view's title the row that has the focus.
    await window.sidebar.locator(".title-actions").getByRole("button", { name: "Run Job" }).click();
    await window.quickInput.locator(".label-name").getByText("job", { exact: true }).waitFor();
    assert.notDeepEqual(await window.choices("Run Job"), []);
    await window.page.keyboard.press("Escape");

    const batcher = await batchers.create("[x](command:evil)", { batchSize: 10, maxRows: 1000 });
    await window.row(/^\[x\]\(command:evil\), .*batches of 10/).waitFor();
    await batcher.add(range(0, 260));
    await batcher.next();
    await window.row(/^250 rows, 25% full · [\d.]+ in, [\d.]+ out\/s/).waitFor();

    await Promise.all(range(0, 250).map((index) => spawn(`tally-${index}`)));
    await window.row(/^Actors, 251/).waitFor();
    await window.selectedRow(/^counter, alive/).waitFor();
    // Rows below the edge of the view are not drawn.
    const scrollTo = (row: RegExp) =>
      untilTolerant(async () => {
        await window.sidebar.getByRole("tree").press("End");
        return window.row(row).isVisible();
      });
    await scrollTo(/^151 more/);
    await window.clickRow(/^151 more/);
    await scrollTo(/^51 more/);
    await window.command("Troupe: Filter");
    await window.answer("Words of a name", "alive TALLY-24");
    await window.row(/^Actors, 11/).waitFor();
    await window.row(/^tally-249/).waitFor();

    // A schedule shows its next and its last run, and is run, paused and resumed from its row.
    project.write({ "troupe.json": '{"schedules": {"leap": {"cron": "0 3 29 2 *", "target": "job.ts:job"}}}' });
    await project.json("deploy");
    project.write({ "job.ts": 'export function job() { throw new Error("no data"); }' });
    await window.command("Troupe: Filter");
    await window.answer("Words of a name", "leap");
    await window.rowAction(/^leap, active · next Feb 29/, "Run Schedule Now");
    await window.clickRow(/^last .*, failed · no data/);
    await window.editorWith(/Error:\sno\sdata.*at\sjob/).waitFor();
    await window.rowAction(/^leap, active/, "Pause Schedule");
    await window.rowAction(/^leap, paused/, "Resume Schedule");
    await window.row(/^leap, active/).waitFor();
  });
});
