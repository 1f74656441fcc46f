import { basename } from "node:path";

/** The JSON files that configure a project or a tool. */
const SETTINGS_FILE =
  /^(\.|(package(-lock)?|npm-shrinkwrap|troupe|deno|biome|turbo|nx|lerna|vercel|renovate|composer|manifest)\.json$|[jt]sconfig\b)|\.(config|schema)\.json$/;

/** Leaves out a pipeline's failed rows, and settings. */
export function looksLikeData(path: string): boolean {
  return path.endsWith(".json") ? !SETTINGS_FILE.test(basename(path)) : !path.endsWith(".errors.jsonl");
}
