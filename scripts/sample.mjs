// Runs the sample on the runtime that was just built, and then opens it in VS Code with the extension loaded.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const root = resolve(fileURLToPath(import.meta.url), "..", "..");
const sample = join(root, "examples", "quickstart");
const isWindows = process.platform === "win32";

const troupe = (stdio, ...args) =>
  spawnSync(process.execPath, [join(root, "dist", "cli.js"), "--workspace", sample, ...args], { cwd: sample, stdio })
    .status;

console.log("Running examples/quickstart/main.ts\n");
const status = troupe("inherit", "run", "main.ts");
// Nothing stays behind. The editor starts the runtime again, with all that the sample made.
troupe("ignore", "stop");
if (status !== 0) process.exit(status ?? 1);

const folders = (process.env.PATH ?? "").split(delimiter);
if (process.platform === "darwin") folders.push("/Applications/Visual Studio Code.app/Contents/Resources/app/bin");
const editor = ["code", "code-insiders", "codium"]
  .flatMap((name) => folders.map((folder) => join(folder, isWindows ? `${name}.cmd` : name)))
  .find((path) => existsSync(path));
const hasDisplay = process.platform !== "linux" || Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);

const args = [`--extensionDevelopmentPath=${root}`, sample];
const quoted = (words) => words.map((word) => `"${word}"`).join(" ");
// A .cmd file can only be run by way of a shell.
const open = () => (isWindows ? spawnSync(quoted([editor, ...args]), { shell: true }) : spawnSync(editor, args));

if (editor && hasDisplay && process.stdout.isTTY && open().status === 0) {
  console.log("\nOpened the sample in VS Code. Look for Troupe in the activity bar.");
} else {
  console.log(`\nTo see this in VS Code with the extension loaded, run:\n\n  code ${quoted(args)}\n`);
  console.log('Or make a package with "npm run package", and install it with "Extensions: Install from VSIX".');
}
