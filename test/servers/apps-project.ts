import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";

/** A project that holds the files of `apps/` and has the frameworks installed. */
export function appsProject(http: object = {}) {
  const project = new Project({ "troupe.json": JSON.stringify({ http: { port: 0, ...http } }) });
  // A static file's ETag comes from the time of its last change.
  cpSync(join(__dirname, "apps"), project.root, { recursive: true, preserveTimestamps: true });
  symlinkSync(join(REPOSITORY, "node_modules"), project.path("node_modules"), "junction");
  return project;
}

/** The lines that an app has written with `note`. */
export function notesOf(project: Project) {
  return project.has("notes.txt") ? project.read("notes.txt").split("\n").slice(0, -1) : [];
}
