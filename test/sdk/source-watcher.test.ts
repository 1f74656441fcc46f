import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SourceWatcher } from "../../runtime/sdk/tools/source-watcher";
import { scratchFolder } from "../support/scratch-folder";
import { until } from "../support/wait";

describe("the watcher of source files", () => {
  it("follows a file whose folder is made later, replaced or removed", async () => {
    using scratch = scratchFolder();
    const folder = join(scratch.path, "src");
    const file = join(folder, "a.ts");
    const saved = new Set<string>();
    const watcher = new SourceWatcher(async (files) => files.forEach((each) => saved.add(each)));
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
});
