import { existsSync, mkdirSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { displayPath } from "../contracts/errors/stack";
import { type CodeRef, exportNotFound, type TargetRef } from "../contracts/target";
import { writeFileAtomic } from "../storage/atomic-file";
import { BUNDLE_FILE, type Workspace } from "../storage/workspace";
import { compile, type Compiled, existingSource } from "./compile";
import { stopEsbuild } from "./esbuild";

/** Within this time a build is reused if its sources are unchanged. After it, `tsconfig` and packages are read anew. */
const REUSE_MS = 3000;
const IDLE_MS = 30_000;

/** Freezes targets into bundles in the workspace's state folder. */
export class Bundler {
  readonly #recent = new Map<string, Promise<Compiled>>();
  #building = 0;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(private readonly workspace: Workspace) {}

  /** The target as it is on disk now. */
  async freeze(target: TargetRef): Promise<CodeRef> {
    const { hash, file, exports } = await this.bundle(target.file);
    const code = { bundle: hash, file, exportName: target.exportName };
    if (exports && !exports.includes(target.exportName)) throw exportNotFound(code, exports);
    return code;
  }

  async bundle(path: string): Promise<Compiled & { file: string }> {
    const source = existingSource(path, this.workspace.root);
    const reusable = this.#recent.get(source);
    let compiled = await reusable?.catch(() => undefined);
    if (!compiled || !isCurrent(compiled)) {
      // Of several callers that find the same build outdated, only the first starts another.
      const newer = this.#recent.get(source);
      compiled = await (newer && newer !== reusable ? newer : this.#build(source));
    }
    return { ...compiled, file: displayPath(source, this.workspace.root) };
  }

  async close(): Promise<void> {
    clearTimeout(this.#idleTimer);
    await stopEsbuild();
  }

  #build(source: string): Promise<Compiled> {
    clearTimeout(this.#idleTimer);
    this.#building++;
    const build = compile(source, this.workspace).then((compiled) => this.#store(compiled));
    this.#recent.set(source, build);
    const finished = (): void => {
      setTimeout(() => this.#recent.get(source) === build && this.#recent.delete(source), REUSE_MS).unref();
      if (--this.#building === 0) this.#idleTimer = setTimeout(() => void stopEsbuild(), IDLE_MS).unref();
    };
    build.then(finished, finished);
    return build;
  }

  async #store(compiled: Compiled): Promise<Compiled> {
    const folder = this.workspace.bundleFolder(compiled.hash);
    const path = join(folder, BUNDLE_FILE);
    if (existsSync(path)) {
      // Clean-up spares recent bundles, since one may be about to be used.
      utimesSync(folder, new Date(), new Date());
      return compiled;
    }
    this.workspace.prepare();
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // The code goes last: where it exists, so does its map.
    await writeFileAtomic(`${path}.map`, compiled.sourceMap);
    await writeFileAtomic(path, compiled.code);
    return compiled;
  }
}

function isCurrent({ sources }: Compiled): boolean {
  try {
    return [...sources].every(([path, text]) => readFileSync(path, "utf8") === text);
  } catch {
    return false;
  }
}
