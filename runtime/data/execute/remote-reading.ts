import { hasCode } from "../../contracts/errors/errors";
import { readRange } from "../formats/input-files";
import type { Perform } from "./stage";

/**
 * Lets the workers of a cluster read their own parts of a file for as long as they see the same file as this process.
 * Once one has not, the parts are read here and sent.
 */
export function withoutSharedFiles(performThere: Perform, performHere: Perform): Perform {
  let isShared = true;
  return async (task, signal) => {
    const { content } = task;
    if (content.kind === "rows") return performThere(task, signal);
    if (isShared) {
      try {
        return await performThere(task, signal);
      } catch (error) {
        if (!hasCode(error, "FILE_NOT_SHARED")) throw error;
        isShared = false;
      }
    }
    if (content.kind === "text") {
      const bytes = "start" in content.bytes ? await readRange(content.file, content.bytes) : content.bytes;
      return performThere({ ...task, content: { ...content, bytes } }, signal);
    }
    const read = await performHere({ ...task, steps: [], ending: "rows" }, signal);
    const outcome = await performThere(
      { ...task, content: { kind: "rows", rows: read.rows, origins: read.origins } },
      signal,
    );
    return {
      ...outcome,
      failures: [...read.failures, ...outcome.failures],
      warnings: [...read.warnings, ...outcome.warnings],
      readMs: read.readMs,
      elapsedMs: read.elapsedMs + outcome.elapsedMs,
    };
  };
}
