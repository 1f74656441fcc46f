import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The start of a file's path, up to the folder of the innermost package that holds the file. */
const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

/** The licences of the packages that these bundled files come from, which have to travel with their code. */
export function thirdPartyNotices(root, files) {
  const folders = new Set(files.flatMap((file) => PACKAGE_FOLDER.exec(file)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const read = (file) => readFileSync(join(root, folder, file), "utf8");
    const { name, version, license } = JSON.parse(read("package.json"));
    const file = readdirSync(join(root, folder)).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? read(file).trim() : ""}\n`;
  });
  return notices.join(`\n${"-".repeat(80)}\n\n`);
}
