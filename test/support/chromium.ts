import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The system's Chromium. Its headless shell is the cheapest. */
export function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => folders.map((bin) => join(bin, name)))
    .find(existsSync);
}
