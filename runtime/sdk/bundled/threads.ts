import { createHash } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Worker, WorkerOptions } from "node:worker_threads";
import { relocatedPath } from "../../contracts/programs";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import { heldFileFor, pathNamedBy } from "./frozen-files";

/** All that a thread needs in order to run one file of a bundle. */
export interface ThreadStart {
  readonly root: string;
  readonly bundleUrl: string;
  readonly file: string;
  /** Whether the thread was started with this file, as against a package's thread that imports it. */
  readonly isMain: boolean;
}

const THREAD_HOST = "vendor/thread-host.js";

let isRedirecting = false;

/** Has `new Worker` run the frozen version of a file that a bundle holds. Any other worker starts as it always does. */
export function redirectWorkers(root: string): void {
  if (isRedirecting) return;
  isRedirecting = true;
  const threads = createRequire(__filename)("node:worker_threads") as { Worker: typeof Worker };
  threads.Worker = new Proxy(threads.Worker, {
    construct(target, [name, options]: [unknown, WorkerOptions | undefined], newTarget) {
      const starter = options?.eval ? undefined : starterFor(pathNamedBy(name, process.cwd()), root, true);
      return Reflect.construct(target, [starter ?? name, options], newTarget) as Worker;
    },
  });
  syncBuiltinESMExports();
}

/**
 * A file with which a thread can run the frozen version of `path`, if a bundle holds one. It is written beside the bundle
 * when it is needed, since it names places on this machine. Its `then` makes an import of it give the file's exports.
 */
export function starterFor(path: string | undefined, root: string, isMain: boolean): string | undefined {
  const held = heldFileFor(path, root);
  if (held?.bundleUrl === undefined) return undefined;
  const start: ThreadStart = { root, bundleUrl: held.bundleUrl, file: held.file, isMain };
  const host = relocatedPath(THREAD_HOST) ?? join(__dirname, THREAD_HOST);
  const code = [
    `const running = require(${JSON.stringify(host)}).runInThread(${JSON.stringify(start)});`,
    "exports.then = (...to) => running.then(...to);",
  ].join("\n");
  const name = `${createHash("sha256").update(code).digest("hex").slice(0, 16)}.cjs`;
  const starter = join(dirname(fileURLToPath(held.bundleUrl)), "threads", name);
  if (!existsSync(starter)) {
    mkdirSync(dirname(starter), { recursive: true });
    writeFileAtomicSync(starter, code, { sync: false });
  }
  return starter;
}
