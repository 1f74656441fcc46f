import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { resolveCliArgsFromVSCodeExecutablePath } from "@vscode/test-electron";
import { _electron, chromium, type Page } from "playwright-core";
import { until } from "../support/wait";
import type { Editor } from "./find-editor";
import { ARTIFACTS } from "./package";

const run = promisify(execFile);
const VIEWPORT = { width: 1280, height: 760 };

/** Of the editor's hundred built-in extensions, those that the tests need. The others would slow the opening of each window. */
const BUILT_INS = [
  "javascript",
  "json",
  "json-language-features",
  "log",
  "ms-vscode.js-debug",
  "theme-defaults",
  "theme-seti",
  "typescript-basics",
];

/**
 * A window lives for seconds, which is too short to repay optimised code or a small heap. Keeping the bytecode lets the
 * next window in the same tab use it.
 */
const V8_FLAGS = [
  "--max-optimized-bytecode-size=0",
  "--no-maglev",
  "--no-flush-bytecode",
  "--min-semi-space-size=64",
  "--max-semi-space-size=64",
  "--initial-old-space-size=1024",
];

export interface Launch {
  vsix: string;
  /** An empty folder for the profile. */
  profile: string;
  settings: Record<string, unknown>;
  env: Record<string, string>;
  askForTrust: boolean;
}

export interface Launched {
  /** Opens a window on a folder or a `.code-workspace` file. */
  open(folder: string): Promise<{ page: Page; close(): Promise<void> }>;
  /** Between windows, discards the layout, the ticks of walkthroughs, secrets, trust and changes to the user's settings. */
  reset(): Promise<void>;
  close(): Promise<void>;
}

/** Installs the package into a fresh profile. */
export function launch(editor: Editor, options: Launch): Promise<Launched> {
  const { profile } = options;
  writeSettings(options);
  const profileArgs = ["--user-data-dir", join(profile, "user"), "--extensions-dir", join(profile, "extensions")];
  const trustArgs = options.askForTrust ? [] : ["--disable-workspace-trust"];
  if (editor.kind === "missing") throw new Error(editor.advice);
  return editor.kind === "desktop"
    ? launchDesktop(editor, options, profileArgs, trustArgs)
    : launchServer(editor, options, profileArgs, trustArgs);
}

function writeSettings({ profile, settings }: Launch) {
  const folder = join(profile, "user", "User");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "settings.json"), JSON.stringify(settings));
}

async function launchDesktop({ executable }, options: Launch, profileArgs, trustArgs) {
  const { vsix, profile, env } = options;
  const [cli, ...cliArgs] = resolveCliArgsFromVSCodeExecutablePath(executable, { reuseMachineInstall: true });
  await run(cli!, [...cliArgs, ...profileArgs, "--install-extension", vsix], { shell: process.platform === "win32" });
  // Set when the tests are run from an editor's terminal, where it would make this one start as plain Node.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(ELECTRON_|VSCODE_)/.test(name));
  const open = async (folder: string) => {
    const app = await _electron.launch({
      executablePath: executable,
      args: [
        ...profileArgs,
        ...trustArgs,
        "--skip-welcome",
        "--skip-release-notes",
        "--disable-updates",
        "--disable-telemetry",
        folder,
      ],
      env: { ...(Object.fromEntries(inherited) as Record<string, string>), ...env },
    });
    return { page: await app.firstWindow(), close: () => app.close() };
  };
  const reset = () => {
    rmSync(join(profile, "user", "User"), { recursive: true });
    writeSettings(options);
    return Promise.resolve();
  };
  return { open, reset, close: () => Promise.resolve() };
}

async function launchServer(editor, options: Launch, profileArgs, trustArgs) {
  const { vsix, profile, env } = options;
  const args = [editor.entry, "--config", join(profile, "config.yaml"), ...profileArgs];
  const environment = {
    ...process.env,
    ...env,
    EXTENSIONS_GALLERY: "{}",
    XDG_DATA_HOME: profile,
    // Each window starts several processes, which would all compile the editor's code anew.
    NODE_COMPILE_CACHE: join(ARTIFACTS, "compile-cache"),
  };
  await run(editor.node, [...args, "--install-extension", vsix], { env: environment });

  const serverArgs = [
    "--auth",
    "none",
    "--bind-addr",
    "127.0.0.1:0",
    "--disable-telemetry",
    "--disable-update-check",
    "--builtin-extensions-dir",
    linkBuiltIns(editor.entry, profile),
    ...trustArgs,
  ];
  const server = spawn(editor.node, [...args, ...serverArgs], {
    env: environment,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(server, "exit");
  const stopServer = async () => {
    process.kill(-server.pid!, "SIGKILL");
    await exited;
  };
  try {
    let output = "";
    server.stdout.on("data", (chunk) => (output += chunk));
    const url = await until(() => /listening on (http:\S+)/.exec(output)?.[1]);
    // Only a context with a folder keeps the compiled code of the editor from one window to the next.
    const context = await chromium.launchPersistentContext(join(profile, "browser"), {
      viewport: VIEWPORT,
      executablePath: editor.chromium,
      args: [
        // Imitating a GPU costs more than drawing without one.
        "--disable-gpu",
        `--js-flags=${V8_FLAGS.join(" ")}`,
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    });
    // One spinning icon keeps a core busy.
    await context.addInitScript(`{
      const sheet = new CSSStyleSheet();
      sheet.replaceSync("* { animation: none !important; }");
      document.adoptedStyleSheets.push(sheet);
    }`);
    // A tab that has shown the editor before has its code compiled, and opens a window in half the time.
    const idleTabs: Page[] = [];
    const open = async (folder: string) => {
      const page = idleTabs.pop() ?? (await context.newPage());
      const kind = folder.endsWith(".code-workspace") ? "workspace" : "folder";
      await page.goto(`${url}?${kind}=${encodeURIComponent(folder)}`);
      const close = async () => {
        // Leaving the page tells the server to end the window's extension host. A page of the same server keeps the tab
        // in its process, where a blank page would not.
        await page.goto(new URL("healthz", url).href);
        await page.evaluate("sessionStorage.clear()");
        await page.mouse.move(0, 0);
        idleTabs.push(page);
      };
      return { page, close };
    };
    // The server holds only the settings. All else that the editor remembers is in the browser.
    const devTools = await context.newCDPSession(context.pages()[0]!);
    const reset = async () => {
      const storageTypes = "indexeddb,local_storage";
      await devTools.send("Storage.clearDataForOrigin", { origin: new URL(url).origin, storageTypes });
      writeSettings(options);
    };
    return { open, reset, close: () => context.close().finally(stopServer) };
  } catch (error) {
    await stopServer();
    throw error;
  }
}

/** Gives a folder with links to those of code-server's built-in extensions that the tests need. */
function linkBuiltIns(entry: string, profile: string) {
  const all = join(entry, "..", "..", "..", "lib", "vscode", "extensions");
  const folder = join(profile, "built-in");
  mkdirSync(folder);
  for (const name of BUILT_INS) symlinkSync(join(all, name), join(folder, name));
  return folder;
}
