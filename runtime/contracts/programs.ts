import { join } from "node:path";

/** The path of one of Troupe's own programs. The build puts them side by side, in the folder of the file that is running. */
export function programPath(name: "server" | "worker" | "job"): string {
  return join(__dirname, `${name}.js`);
}
