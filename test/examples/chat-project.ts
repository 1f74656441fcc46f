import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { Project, REPOSITORY } from "../support/project";

/** A copy of the chat example, without what a run in its own folder leaves there. */
export function chatProject() {
  const project = new Project();
  const filter = (path: string) => ![".troupe", "node_modules"].includes(basename(path));
  cpSync(join(REPOSITORY, "examples", "chat"), project.root, { recursive: true, filter });
  return project;
}
