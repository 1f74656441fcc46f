import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { STATE_FORMAT } from "../../../runtime/server/store/records";
import { Store } from "../../../runtime/server/store/store";
import { SyncedAdapter } from "../../../runtime/server/store/synced-adapter";
import { scratchFolder } from "../../support/scratch-folder";

/** The text of a state file that the first release wrote. */
export const RELEASED = readFileSync(join(__dirname, "../../release/format-1/state/state.json"), "utf8");

/** The same records in the present format, which keeps jobs in a file of their own. */
export const PRESENT = JSON.stringify({
  ...JSON.parse(RELEASED),
  formatVersion: 2,
  jobs: undefined,
  counters: undefined,
});

export const batcher = (id: string) => ({ id, name: id, options: { batchSize: 1 } });

/** A scratch folder with these files, in which a test opens the store as the runtime does. */
export function stateFolder(files: Record<string, string> = {}) {
  const folder = scratchFolder();
  const path = join(folder.path, "state.json");
  const warnings: string[] = [];
  const read = (name: string) => readFileSync(join(folder.path, name), "utf8");
  const write = (name: string, text: string) => writeFileSync(join(folder.path, name), text);
  for (const [name, text] of Object.entries(files)) write(name, text);
  return {
    path,
    warnings,
    read,
    write,
    files: () => Object.fromEntries(readdirSync(folder.path).map((name) => [name, read(name)])),
    bothCopies: () => ["state.json", "state.json.last-good"].map((name) => JSON.parse(read(name))),
    open: (format = STATE_FORMAT, Adapter = SyncedAdapter) =>
      Store.open(new Adapter(path, (warning) => warnings.push(warning), format)),
    [Symbol.dispose]: folder[Symbol.dispose],
  };
}
