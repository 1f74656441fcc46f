import { rmSync } from "node:fs";
import { valuePath } from "../../storage/value-file";

/** Nobody waits for a removal, so a failure is only logged. */
export function removeValueFile(folder: string, id: string): void {
  try {
    rmSync(valuePath(folder, id), { force: true });
  } catch (error) {
    console.error("The file of a shared value could not be removed:", error);
  }
}
