import { dirname, join } from "node:path";
import { textIfFile } from "./source-file";

const CONFIG_NAMES = ["vitest", "vite"].flatMap((tool) =>
  ["ts", "mts", "cts", "js", "mjs", "cjs"].map((extension) => `${tool}.config.${extension}`),
);

/** The nearest config of Vite or Vitest, in or above `folder`, that mentions an alias. It is only read, never run. */
export function viteConfigWithAlias(folder: string): string | undefined {
  const config = CONFIG_NAMES.map((name) => join(folder, name)).find((file) => textIfFile(file)?.includes("alias"));
  if (config !== undefined || dirname(folder) === folder) return config;
  return viteConfigWithAlias(dirname(folder));
}
