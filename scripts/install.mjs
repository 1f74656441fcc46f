// Installs the dependencies unless they are there and match the lock file, so that `npm start` and `npm test` work in
// a fresh clone. This script runs before any package is there, so it may use nothing but Node itself.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const root = new URL("..", import.meta.url);
const packagesIn = (file) =>
  existsSync(new URL(file, root)) ? JSON.parse(readFileSync(new URL(file, root), "utf8")).packages : {};

const installed = packagesIn("node_modules/.package-lock.json");
const isCurrent = Object.entries(packagesIn("package-lock.json")).every(
  ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
);
if (!isCurrent) {
  console.log("Installing dependencies…");
  // No dependency needs its install script, and the caller builds next.
  execSync("npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error", {
    cwd: fileURLToPath(root),
    stdio: "inherit",
  });
}
