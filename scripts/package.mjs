// Makes a VSIX of the built extension for this machine's platform, with that platform's esbuild binary inside.
// That binary is the only native file, and the reason why there is a package for each platform.
// Usage: node scripts/package.mjs [file to write]
import { chmodSync, copyFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createVSIX } from "@vscode/vsce";

const root = fileURLToPath(new URL("..", import.meta.url));
const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const platform = `${process.platform}-${process.arch}`;
const target = platform.replace(/-arm$/, "-armhf");

const binary = createRequire(import.meta.url).resolve(
  `@esbuild/${platform}/${process.platform === "win32" ? "esbuild.exe" : "bin/esbuild"}`,
);
const folder = join(root, "dist", "bin");
mkdirSync(folder, { recursive: true });
copyFileSync(binary, join(folder, basename(binary)));
chmodSync(join(folder, basename(binary)), 0o755);
try {
  await createVSIX({
    cwd: root,
    target,
    packagePath: resolve(process.argv[2] ?? join(root, `troupe-${target}-${version}.vsix`)),
    dependencies: false,
    allowMissingRepository: true,
    rewriteRelativeLinks: false,
  });
} finally {
  rmSync(folder, { recursive: true });
}
