import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

/** A Node to run programs with. */
export interface NodeExecutable {
  readonly path: string;
  /** True for an editor's executable, which acts as Node only when told to. */
  readonly isElectron: boolean;
}

/** By path, the Nodes that may stand in for this process's own. */
const offered = new Map<string, NodeExecutable>();
let canRunOwnImage: boolean | undefined;

/** The Node that this process was started with, which may have been removed since. */
export function ownNode(): NodeExecutable {
  return { path: process.execPath, isElectron: "electron" in process.versions };
}

/** The Node with which this process starts others. */
export function currentNode(): NodeExecutable {
  return runnableNode() ?? ownNode();
}

/**
 * This process's own Node or, if that has been removed, the best stand-in. Linux can still run the removed file, which is
 * the same Node and so suits the same native addons. Next comes a Node that has been offered, and last an editor's.
 */
export function runnableNode(): NodeExecutable | undefined {
  const own = ownNode();
  if (existsSync(own.path)) return own;
  const image = { ...own, path: ownImage() };
  canRunOwnImage ??= process.platform === "linux" && tryToRun(image);
  if (canRunOwnImage) return image;
  const present = [...offered.values()].filter(({ path }) => existsSync(path));
  return present.find(({ isElectron }) => !isElectron) ?? present[0];
}

export function offerNode(node: NodeExecutable): void {
  offered.set(node.path, node);
}

/** In a process that was started from a removed Node, makes `process.execPath` a path that `fork` can run. */
export function mendExecPath(): void {
  if (process.platform === "linux" && process.execPath.endsWith(" (deleted)")) process.execPath = ownImage();
}

function ownImage(): string {
  return `/proc/${process.pid}/exe`;
}

/** A Node may need libraries that were removed with it. There is no answer if the system could start no process. */
function tryToRun(node: NodeExecutable): boolean | undefined {
  const { error, status } = spawnSync(node.path, ["-e", "0"], {
    env: environmentFor(node, { ...process.env, NODE_OPTIONS: undefined }),
    stdio: "ignore",
    timeout: 10_000,
  });
  return error ? undefined : status === 0;
}

/** The environment with which `node` starts as plain Node. */
export function environmentFor(node: NodeExecutable, environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return { ...environment, ELECTRON_RUN_AS_NODE: node.isElectron ? "1" : undefined };
}

/** How a process ended, as the end of a sentence: "exited with code 3", or "was killed by SIGKILL". */
export function describeExit(code: number | null, signal: string | null): string {
  return signal ? `was killed by ${signal}` : `exited with code ${code ?? "unknown"}`;
}
