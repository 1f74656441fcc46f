// Run by full-disk.test.ts, where it is allowed to mount a small disk.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { Project } from "../support/project";
import { ascending, collect, range } from "../support/rows";
import { failureOf, until } from "../support/wait";

const padding = "x".repeat(1000);

/** Takes whatever room the disk has now, as another program would. */
function takeAllRoom(project: Project) {
  for (const bytes of [2 ** 20, 4096]) {
    assert.throws(() => {
      for (;;) appendFileSync(project.path(".troupe", "filler"), Buffer.alloc(bytes));
    }, /ENOSPC/);
  }
}

async function givesRoomBack(project: Project) {
  const troupe = await project.connect();
  const impairment = async () => (await troupe.batchers.list())[0]!.impairment;
  const batcher = await troupe.batchers.create<{ n: number }>("own", { batchSize: 50 });
  let added = 0;
  const fill = async () => {
    for (;;) {
      await batcher.add(range(added, added + 50).map((n) => ({ n, padding })));
      added += 50;
    }
  };
  assert.equal((await failureOf(fill())).code, "STORAGE_FAILED");
  assert.match(JSON.stringify(await impairment()), /FAILING.*the disk is full/);

  const addedAtFirst = added;
  const taken: { n: number }[] = [];
  while (taken.length < addedAtFirst / 4) taken.push(...(await batcher.next())!);
  await until(async () => (await impairment()) === null);
  assert.equal((await failureOf(fill())).code, "STORAGE_FAILED");
  assert.ok(added > 1.15 * addedAtFirst);
  takeAllRoom(project);
  await troupe.batchers.delete("own");
  assert.deepEqual(
    [taken.map(({ n }) => n), readdirSync(project.path(".troupe", "batchers"))],
    [range(0, taken.length), []],
  );
  rmSync(project.path(".troupe", "filler"));
}

async function drainsWithNoRoomAtAll(project: Project) {
  const troupe = await project.connect();
  const options = { batchSize: 2, shuffleBufferMinSize: 100, maxDeliveries: 1 };
  const batcher = await troupe.batchers.create<number>("tiny", options);
  await batcher.add(range(0, 1400));
  takeAllRoom(project);
  await until(async () => (await troupe.batchers.list())[0]!.impairment);

  await (await batcher.take())!.release();
  const taken: number[] = [];
  while (taken.length < 1000) {
    taken.push(...(await batcher.next())!);
    takeAllRoom(project);
  }
  await batcher.done();
  for (const { pid, command } of project.processes()) if (command.includes("worker")) process.kill(pid, "SIGKILL");
  taken.push(...(await collect(batcher)).flat());
  assert.equal(await batcher.requeue(), 1);
  taken.push(...(await collect(batcher)).flat());
  assert.deepEqual(ascending(taken), range(0, 1400));
  rmSync(project.path(".troupe", "filler"));
}

async function saysWhatWasAdded(project: Project) {
  const troupe = await project.connect();
  await troupe.batchers.create("file", { batchSize: 1 });
  project.write({ "rows.jsonl": `"${"x".repeat(500)}"\n`.repeat(20_000) });
  const { code, message } = await project.error("batcher", "add", "file", "rows.jsonl");
  assert.match(`${code} ${message}`, /^STORAGE_FAILED The first 10,000 of 20,000 rows were added to "file"\. Adding/);
  assert.equal((await troupe.batchers.list())[0]!.rows, 10_000);
  await troupe.batchers.delete("file");
}

void (async () => {
  await using project = new Project();
  mkdirSync(project.path(".troupe"));
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=8m", "tmpfs", project.path(".troupe")]);
  try {
    await givesRoomBack(project);
    await saysWhatWasAdded(project);
    await drainsWithNoRoomAtAll(project);
  } finally {
    await project.cli("stop");
    execFileSync("umount", ["--lazy", project.path(".troupe")]);
  }
  console.log("Nothing was lost.");
})();
