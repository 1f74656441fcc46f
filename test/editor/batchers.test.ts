import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { range } from "../support/rows";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

const textOf = (window: EditorWindow, text: RegExp) =>
  window.page.locator(".editor-instance .view-line", { hasText: text }).first();

async function startAdding(window: EditorWindow, source: "From a file" | "Type them as JSON") {
  await window.command("Troupe: Add Rows to Batcher");
  await window.pick("Add Rows to Batcher", "clicks");
  await window.pick("Add Rows to Batcher", source);
}

async function runOnClicks(window: EditorWindow, title: string) {
  await window.command(`Troupe: ${title}`);
  await window.pick(title, "clicks");
}

describe("batchers in the editor", () => {
  const open = useEditor();

  it("are created, filled, looked into, emptied and deleted from the palette", async () => {
    const { window, project } = await open({ "troupe.json": "{}", "some.jsonl": '{"n": 3}\n{"n": \n{"n": 4}\n' });
    await window.command("Troupe: Create Batcher");
    await window.answer("The name to call the batcher by", " clicks ");
    await window.answer("Rows in each batch", "3");
    await window.notification('Batcher "clicks" gives batches of 3 rows.').waitFor();

    await startAdding(window, "Type them as JSON");
    await window.answer("Rows for clicks", '{"n": 1}\n{"n": 2}');
    await window.notification('Added 2 rows to "clicks".').waitFor();
    await runOnClicks(window, "Take a Batch from Batcher");
    await window.notification("It holds 2 rows, and needs 3 rows for a batch.").waitFor();

    await startAdding(window, "From a file");
    await window.pick("Add Rows to Batcher", "some.jsonl");
    await window
      .notification(/some\.jsonl.*2/)
      .getByRole("button", { name: "Skip Bad Rows" })
      .click();
    await window.notification(/Added 2 rows.*1 row was skipped/).waitFor();
    await runOnClicks(window, "Look Inside Batcher");
    await textOf(window, /Showing\s4\sof\s4\srows/).waitFor();

    // A batch that cannot be saved stays in the batcher.
    project.write({ ".troupe/taken": "" });
    await runOnClicks(window, "Take a Batch from Batcher");
    await window.notification("could not be saved, so the batcher keeps it").waitFor();
    rmSync(project.path(".troupe/taken"));
    await runOnClicks(window, "Take a Batch from Batcher");
    await window.notification('Took a batch of 3 rows from "clicks"').waitFor();
    const [file] = readdirSync(project.path(".troupe/taken"));
    assert.equal(project.read(`.troupe/taken/${file}`), '{"n":1}\n{"n":2}\n{"n":3}\n');

    await runOnClicks(window, "Mark Batcher Done");
    await window.confirm("Mark Done");
    await window.notification('Batcher "clicks" takes no more rows.').waitFor();
    await runOnClicks(window, "Delete Batcher");
    await window.page.locator(".monaco-dialog-box", { hasText: "Its 1 row will be deleted with it." }).waitFor();
    await window.confirm("Delete");
    await window.notification('Deleted batcher "clicks".').waitFor();
    assert.deepEqual(await project.json("batcher", "list"), []);
  });

  it("say that an addition waits for room, and how many rows went in when it is cancelled", async () => {
    const { window, project } = await open({ "troupe.json": "{}", "many.jsonl": range(0, 15_000).join("\n") });
    const { batchers } = await project.connect();
    await batchers.create("clicks", { batchSize: 2, maxRows: 10 });
    const cancel = window.notification("It is full, so this waits").getByRole("button", { name: "Cancel" });

    await startAdding(window, "From a file");
    await window.pick("Add Rows to Batcher", "many.jsonl");
    await cancel.click();
    await window.notification('The first 10,000 of 15,000 rows were added to "clicks".').waitFor();
    await startAdding(window, "Type them as JSON");
    await window.answer("Rows for clicks", "[1, 2]");
    await cancel.click();
    await window.notification('None of 2 rows were added to "clicks".').waitFor();
    const [{ rows, waitingProducers }] = await project.json("batcher", "list");
    assert.deepEqual([rows, waitingProducers], [10_000, 0]);

    const producer = new AbortController();
    const adding = (await batchers.get("clicks")).add([1], { signal: producer.signal }).catch(() => {});
    await runOnClicks(window, "Mark Batcher Done");
    await window.confirm("Mark Done");
    await cancel.click();
    await window.notification('Batcher "clicks" was not marked done').waitFor();
    producer.abort();
    await adding;
  });

  it("show their set-aside batches at a click, which are requeued or discarded one by one or together", async () => {
    const { window, project } = await open({ "troupe.json": "{}" });
    const { batchers } = await project.connect();
    const batcher = await batchers.create("clicks", { batchSize: 1, maxDeliveries: 1 });
    await batcher.add([{ loss: NaN }, 2, 3]);
    for (let batch = 0; batch < 3; batch++) await (await batcher.take())!.release();

    await window.openSidebar();
    await window.clickRow(/^clicks,.*3 batches set aside/);
    await textOf(window, /Batch\s\w+:\sits\sconsumer\sthrew/).waitFor();
    await textOf(window, /loss:\sNaN/).waitFor();
    await window.lens("Requeue This Batch").first().click();
    await textOf(window, /has\sset\s2\sbatches\saside/).waitFor();

    await runOnClicks(window, "Discard Set-Aside Batches of Batcher");
    await window.pick("Discard Set-Aside Batches of Batcher", "All 2 batches");
    await window.confirm("Discard");
    await window.notification('Discarded 2 batches of "clicks".').waitFor();
    assert.deepEqual([await batcher.failed(), await batcher.peek()], [[], [{ loss: NaN }]]);
  });
});
