// A pool worker serves several pipelines and parallel functions in turn. Whenever it turns to another run, it prints a mark
// on both of its output streams, by which the runtime tells whose output is whose. Marks in the streams themselves
// cost nothing for each row, and also cover what a child process prints, and the last words of a crash.

/** Captures the id of the run before the mark and of the run after it. Work that is no pipeline's has an empty id. */
export const RUN_MARK = /\0troupe-run:([\w-]*):([\w-]*)\n/g;

/** Matches at the end of a text that may have been cut within a mark. */
export const START_OF_RUN_MARK = /\0[\w:-]{0,100}$/;

export function runMark(before: string, after: string): string {
  return `\0troupe-run:${before}:${after}\n`;
}
