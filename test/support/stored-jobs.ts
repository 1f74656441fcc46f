import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { JobJournal } from "../../runtime/server/store/job-journal";
import type { Project } from "./project";
import { scratchFolder } from "./scratch-folder";

/** The records of jobs that are on disk now. They are read from a copy, since the runtime may be writing. */
export function storedJobs(project: Project) {
  using folder = scratchFolder();
  const copy = join(folder.path, "jobs.journal");
  copyFileSync(project.path(".troupe", "jobs.journal"), copy);
  return new JobJournal(copy).all("jobs");
}
