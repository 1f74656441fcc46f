/** A Node to run programs with. */
export interface NodeExecutable {
  readonly path: string;
  /** True for an editor's executable, which acts as Node only when told to. */
  readonly isElectron: boolean;
}

export function currentNode(): NodeExecutable {
  return { path: process.execPath, isElectron: "electron" in process.versions };
}

/** The environment with which `node` starts as plain Node. */
export function environmentFor(node: NodeExecutable, environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return { ...environment, ELECTRON_RUN_AS_NODE: node.isElectron ? "1" : undefined };
}

/** How a process ended, as the end of a sentence: "exited with code 3", or "was killed by SIGKILL". */
export function describeExit(code: number | null, signal: string | null): string {
  return signal ? `was killed by ${signal}` : `exited with code ${code ?? "unknown"}`;
}
