import assert from "node:assert/strict";
import fs, { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";
import { SourceWatcher } from "../../runtime/sdk/tools/source-watcher";
import { scratchFolder } from "../support/scratch-folder";
import { until } from "../support/wait";

describe("the watcher of source files", () => {
  it("follows a file whose folder is made later, replaced or removed", async () => {
    using scratch = scratchFolder();
    const folder = join(scratch.path, "src");
    const file = join(folder, "a.ts");
    const saved = new Set<string>();
    const watcher = new SourceWatcher(async (files) => files.forEach((each) => saved.add(each)), assert.fail);
    const save = () => writeFileSync(file, "1");
    const create = () => {
      mkdirSync(folder);
      save();
    };
    const replace = () => {
      renameSync(folder, `${folder}.old`);
      create();
    };
    try {
      watcher.add([file]);
      for (const change of [create, save, replace, save, () => rmSync(folder, { recursive: true }), create, save]) {
        change();
        await until(() => saved.delete(file));
      }
    } finally {
      watcher.close();
    }
  });

  it("warns once of a folder that it cannot watch, and goes on reporting the other saves", async () => {
    using scratch = scratchFolder();
    const locked = join(scratch.path, "locked");
    mkdirSync(locked);
    const { watch } = fs;
    const mocked = mock.method(fs, "watch", (folder: string, listener: any) => {
      if (folder === locked) throw new Error("EACCES");
      return watch(folder, listener);
    });
    const file = join(scratch.path, "a.ts");
    const saved = new Set<string>();
    const warnings: string[] = [];
    const watcher = new SourceWatcher(
      async (files) => files.forEach((each) => saved.add(each)),
      (message) => warnings.push(message),
    );
    try {
      watcher.add([join(locked, "b.ts"), file]);
      writeFileSync(file, "1");
      await until(() => saved.has(file));
      assert.equal(warnings.length, 1);
      assert.match(warnings[0]!, /locked may go unnoticed.*EACCES/);
    } finally {
      watcher.close();
      mocked.mock.restore();
    }
  });
});
