import { existsSync, mkdirSync, readFileSync, utimesSync } from "node:fs";
import { join, resolve } from "node:path";
import { displayPath } from "../contracts/errors/stack";
import { type CodeRef, exportNotFound, type TargetRef } from "../contracts/target";
import { writeFileAtomic } from "../storage/atomic-file";
import { BUNDLE_FILE, type Workspace } from "../storage/workspace";
import { compile, type Compiled } from "./compile";
import { stopEsbuild } from "./esbuild";
import { existingSource } from "./source-file";
import { howFileStarts } from "./starts-server";

/** Within this time a build is reused if its sources are unchanged. Later, `tsconfig` and packages are read anew. */
const REUSE_MS = 3000;
/** How long esbuild's helper process stays after the last build. */
const IDLE_MS = 30_000;

/**
 * Freezes targets into bundles in the workspace's state folder. A bundle's folder is named by the hash of its content,
 * so a bundle never changes once it is written, and later edits of the source do not reach whatever runs it.
 */
export class Bundler {
  /** The latest build of each source file, while it is under way and for `REUSE_MS` afterwards. */
  readonly #recent = new Map<string, Promise<Compiled>>();
  #buildsUnderWay = 0;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(private readonly workspace: Workspace) {}

  /** Bundles the target's file as it is on disk now. A missing export is refused, where the exports can be known. */
  async freeze(target: TargetRef): Promise<CodeRef> {
    const { hash, file, exports } = await this.bundle(target.file);
    const code = { bundle: hash, file, exportName: target.exportName };
    if (exports && !exports.includes(target.exportName)) throw exportNotFound(code, exports);
    return code;
  }

  /** Like `freeze`, for a deployment. That needs no default export, since its file may start a server by itself. */
  async freezeDeployable(target: TargetRef): Promise<CodeRef> {
    if (target.exportName !== "default") return this.freeze(target);
    const { hash, file, mayHaveDefault, sources } = await this.bundle(target.file);
    const code = { bundle: hash, file, exportName: target.exportName };
    if (!mayHaveDefault) return { ...code, isProgram: true };
    const path = resolve(this.workspace.root, file);
    return { ...code, ...(await howFileStarts(sources.get(path) ?? "", path)) };
  }

  async bundle(path: string): Promise<Compiled & { file: string }> {
    const source = existingSource(path, this.workspace.root);
    const reusable = this.#recent.get(source);
    let compiled = await reusable?.catch(() => undefined);
    if (!compiled || !isCurrent(compiled) || !(await compiled.namesSameFiles())) {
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
    this.#buildsUnderWay++;
    const build = compile(source, this.workspace).then((compiled) => this.#store(compiled));
    this.#recent.set(source, build);
    const finished = (): void => this.#onBuildEnded(source, build);
    build.then(finished, finished);
    return build;
  }

  #onBuildEnded(source: string, build: Promise<Compiled>): void {
    const forget = (): void => {
      if (this.#recent.get(source) === build) this.#recent.delete(source);
    };
    setTimeout(forget, REUSE_MS).unref();
    this.#buildsUnderWay--;
    if (this.#buildsUnderWay === 0) this.#idleTimer = setTimeout(() => void stopEsbuild(), IDLE_MS).unref();
  }

  async #store(compiled: Compiled): Promise<Compiled> {
    const folder = this.workspace.bundleFolder(compiled.hash);
    const path = join(folder, BUNDLE_FILE);
    if (existsSync(path)) {
      // This bundle is about to be used, and the janitor spares folders that were touched recently.
      utimesSync(folder, new Date(), new Date());
      return compiled;
    }
    this.workspace.prepare();
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // The code is written last, so a bundle whose code exists also has its map.
    await writeFileAtomic(`${path}.map`, compiled.sourceMap);
    await writeFileAtomic(path, compiled.code);
    return compiled;
  }
}

/** Whether every source file still has the text that was compiled. */
function isCurrent({ sources }: Compiled): boolean {
  try {
    return [...sources].every(([path, text]) => readFileSync(path, "utf8") === text);
  } catch {
    return false;
  }
}
