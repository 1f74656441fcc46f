import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { findChromium } from "../support/chromium";
import { REPOSITORY } from "../support/project";

export type Editor =
  | { kind: "desktop"; executable: string }
  | { kind: "server"; node: string; entry: string; chromium: string }
  | { kind: "missing"; advice: string };

/** Where the README's command, and CI, put code-server. */
const DEFAULT_PREFIX = join(REPOSITORY, ".vscode-test", "code-server");

let found: Promise<Editor> | undefined;

/** Desktop VS Code where there is a display and it can be downloaded; otherwise code-server with Chromium. */
export function findEditor() {
  return (found ??= find());
}

async function find(): Promise<Editor> {
  const hasDisplay = process.platform !== "linux" || Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);
  if (hasDisplay && !process.env.TROUPE_CODE_SERVER) {
    try {
      const { downloadAndUnzipVSCode } = await import("@vscode/test-electron");
      return {
        kind: "desktop",
        executable: await downloadAndUnzipVSCode({ cachePath: join(REPOSITORY, ".vscode-test") }),
      };
    } catch (error) {
      console.log(`Desktop VS Code could not be downloaded (${String(error)}), so code-server is tried.`);
    }
  }

  const folders = (process.env.PATH ?? "").split(delimiter);
  const prefixes = process.env.TROUPE_CODE_SERVER
    ? [process.env.TROUPE_CODE_SERVER]
    : [DEFAULT_PREFIX, ...folders.map((bin) => join(bin, ".."))];
  const entryIn = (prefix: string) => join(prefix, "share", "code-server", "out", "node", "entry.js");
  const prefix = prefixes.find((candidate) => existsSync(entryIn(candidate)));
  const chromium = findChromium();
  if (prefix && chromium)
    return { kind: "server", node: join(prefix, "bin", "node"), entry: entryIn(prefix), chromium };

  const steps = [
    !prefix &&
      `get code-server with "micromamba create -y -p .vscode-test/code-server -c conda-forge code-server" (or name its prefix in TROUPE_CODE_SERVER)`,
    !chromium && `get Chromium with "apt-get install chromium"`,
  ];
  return {
    kind: "missing",
    advice: `it needs a display and a download of VS Code. Without them, ${steps.filter(Boolean).join(", and ")}.`,
  };
}
