import type { Replacement } from "./parsed-file";

/** A place where code names a source file by its path, and not in an import that a bundler can follow. */
export interface PathUse {
  /**
   * - `thread`: a worker thread runs the file.
   * - `import`: the code requires or imports a relative path with a computed part, as in `"./routes/" + name`.
   * - `load`: the code requires or imports any other computed path.
   * - `glob`: a package is told to load all that matches.
   * - `mention`: the code may run the file, in a way that is not known.
   * - `write`: the code writes the file.
   */
  readonly kind: "thread" | "import" | "load" | "glob" | "mention" | "write";
  /** Absolute. It may have `UNKNOWN` parts. */
  readonly path: string;
  /** The file in which this stands. */
  readonly from: string;
}

/** The files that a piece of code names, and the changes with which it gets their frozen versions. */
export interface Finding {
  readonly uses?: readonly PathUse[];
  readonly replacements?: readonly Replacement[];
}
