import { hasCode } from "../../contracts/errors/errors";
import { readRange } from "../formats/input-files";
import { rowsContent } from "./rows";
import type { PerformTask } from "./task";

/**
 * Lets the workers of a cluster read their own parts of a file, for as long as they see the same file as the driver.
 * Once a worker has not, the driver reads every part and sends it.
 */
export function withRemoteReading(performThere: PerformTask, performHere: PerformTask): PerformTask {
  let areFilesShared = true;
  return async (task, signal, onWait) => {
    const { content } = task;
    if (content.kind === "rows") return performThere(task, signal, onWait);
    if (areFilesShared) {
      try {
        return await performThere(task, signal, onWait);
      } catch (error) {
        if (!hasCode(error, "FILE_NOT_SHARED")) throw error;
        areFilesShared = false;
      }
    }
    if (content.kind === "text") {
      const bytes = "start" in content.bytes ? await readRange(content.file, content.bytes) : content.bytes;
      return performThere({ ...task, content: { ...content, bytes } }, signal, onWait);
    }

    // A part of a Parquet or Arrow file is no single range of bytes, so the driver decodes it and sends the rows.
    const read = await performHere({ ...task, steps: [], ending: "rows" }, signal);
    const result = await performThere({ ...task, content: rowsContent(read) }, signal, onWait);
    return {
      ...result,
      failures: [...read.failures, ...result.failures],
      warnings: [...read.warnings, ...result.warnings],
      readMs: read.readMs,
      elapsedMs: read.elapsedMs + result.elapsedMs,
    };
  };
}
