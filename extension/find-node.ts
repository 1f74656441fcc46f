import { execFile } from "node:child_process";
import { homedir } from "node:os";
import type { Launcher } from "../runtime/sdk/tools/connection";
import { SettingError } from "./setting-error";

export const NODE_PATH_SETTING = "troupe.nodePath";

const MIN_MAJOR = 20;
const PROBE_MS = 8000;
const MARK = "troupe-node:";
/** Written without quotes or `$`, so that any shell passes it on unchanged. */
const PROBE = `/${MARK}/.source+JSON.stringify([process.execPath,process.versions.node,process.env.PATH])`;

export interface FoundNode extends Launcher {
  /** Which Node it is and where it came from, for the user. */
  readonly description: string;
}

export interface NodeSearch {
  /** The `troupe.nodePath` setting. */
  readonly setting: string;
  readonly cwd: string;
  readonly environment: NodeJS.ProcessEnv;
}

/**
 * Finds the project's own Node, so that its native addons load: the setting, then the PATH, then what the user's shell
 * calls `node` (which is where nvm and fnm put it). With none of them, the editor's own executable stands in.
 */
export async function findNode({ setting, cwd, environment }: NodeSearch): Promise<FoundNode> {
  const env = userEnvironment(environment);
  const found = ({ path, version, PATH }: ProbedNode, source: string): FoundNode => ({
    node: { path, isElectron: false },
    environment: process.platform === "win32" ? env : { ...env, PATH },
    description: `Node ${version} at ${path}, from ${source}`,
  });

  if (setting) {
    const probed = await probe(expandHome(setting), ["-p", PROBE], cwd, env);
    if (probed && isRecent(probed)) return found(probed, `the ${NODE_PATH_SETTING} setting`);
    const problem = probed ? `is Node ${probed.version}` : "could not be run as Node";
    throw new SettingError(
      NODE_PATH_SETTING,
      `The ${NODE_PATH_SETTING} setting names ${setting}, which ${problem}. Troupe needs Node ${MIN_MAJOR} or later; change or clear the setting.`,
    );
  }

  const onPath = await probe("node", ["-p", PROBE], cwd, env);
  if (onPath && isRecent(onPath)) return found(onPath, "the PATH");
  const inShell = env.SHELL ? await probe(env.SHELL, ["-i", "-l", "-c", `node -p '${PROBE}'`], cwd, env) : undefined;
  if (inShell && isRecent(inShell)) return found(inShell, "your shell");

  const tooOld = onPath ?? inShell;
  const why = tooOld ? `Node ${tooOld.version} at ${tooOld.path} is older than ${MIN_MAJOR}` : "no other was found";
  return {
    node: { path: process.execPath, isElectron: "electron" in process.versions },
    environment: env,
    description: `the editor's own Node ${process.versions.node}, because ${why}`,
  };
}

/** A setting passes through no shell, which would otherwise put the home folder in place of a leading `~`. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=[\\/])/, homedir());
}

/** The extension host's environment without what the editor put there for itself. */
function userEnvironment(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(environment).filter(([name]) => !/^(ELECTRON_|VSCODE_)/.test(name)));
}

/** What a Node says of itself when it runs `PROBE`. */
interface ProbedNode {
  readonly path: string;
  readonly version: string;
  readonly PATH: string;
}

function isRecent({ version }: ProbedNode): boolean {
  return parseInt(version, 10) >= MIN_MAJOR;
}

function probe(command: string, args: string[], cwd: string, env: NodeJS.ProcessEnv): Promise<ProbedNode | undefined> {
  return new Promise((resolve) => {
    const options = { cwd, env, timeout: PROBE_MS, killSignal: "SIGKILL", windowsHide: true } as const;
    const child = execFile(command, args, options, (_error, output) => {
      // A shell's start-up files may print anything around the answer.
      const answer = new RegExp(`${MARK}(\\[".*"\\])`).exec(output)?.[1];
      if (!answer) return resolve(undefined);
      const [path, version, PATH] = JSON.parse(answer) as [string, string, string];
      resolve({ path, version, PATH });
    });
    child.stdin?.end();
  });
}
