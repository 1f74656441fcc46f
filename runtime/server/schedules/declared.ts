import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { OutlinedExport } from "../../code/export-outline";
import { LOCAL } from "../../contracts/cluster/status";
import type { Config } from "../../contracts/config";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import type { ScheduleDeclaration } from "../../contracts/schedules/options";
import { formatTarget, parseTarget, type TargetRef } from "../../contracts/target";
import { errorAt, forEntry } from "../config-entries";
import type { ConfigPlan } from "../feature";
import { needsOf } from "../jobs/job-needs";
import type { Services } from "../services";
import type { Schedules } from "./schedules";
import { declaredOf, isFile, settingsOf } from "./settings";

/** Checks each schedule of `troupe.json`, and changes nothing. All schedules come from the file, so it removes any other. */
export async function planSchedules(config: Config, services: Services, schedules: Schedules): Promise<ConfigPlan> {
  const declarations = Object.entries(config.schedules ?? {});
  for (const [name, declaration] of declarations) await check(name, declaration, services);
  const names = declarations.map(([name]) => name);
  return {
    declared: { schedules: names },
    async apply() {
      for (const [name, declaration] of declarations) {
        await schedules.declare(name, declaredOf(declaration, config.written.schedules?.[name]));
      }
      const paused = names.filter((name) => schedules.get(name).record.isPaused);
      return paused.map((name) => `Schedule "${name}" stays paused until you resume it.`);
    },
    async prune() {
      const stale = schedules.names.filter((name) => !names.includes(name));
      for (const name of stale) await schedules.remove(name);
      return stale.map((name) => `Removed schedule "${name}".`);
    },
  };
}

/** Refuses now what would otherwise fail only at night. The code is compiled, but none of it runs before its time. */
async function check(name: string, declaration: ScheduleDeclaration, services: Services): Promise<void> {
  const { bundler, clusters, clock, workspace } = services;
  const { root } = workspace;
  const entry = { kind: "schedule", name } as const;
  const atKey = (key: string, error: unknown): unknown =>
    error instanceof TroupeError ? errorAt(root, ["schedules", name, key], error, entry) : error;

  const { timetable, problem } = await settingsOf({ given: declaration }, clock.epochMs());
  if (!timetable) throw atKey("cron", problem);
  const { envFile, cluster = LOCAL } = declaration;
  if (envFile !== undefined && !isFile(resolve(root, envFile))) {
    const message = `There is no envFile ${resolve(root, envFile)}. Make that file, or leave the option out.`;
    throw atKey("envFile", troupeError("FILE_NOT_FOUND", message));
  }
  await forEntry(root, entry, async () => {
    clusters.refuseIfNeverFits(cluster, `Schedule "${name}"`, needsOf(declaration));
    const target = parseTarget(declaration.target, root);
    const code = await bundler.freeze(target);
    const kind = await kindOf(target);
    if (kind !== "object" && kind !== "primitive") return;
    const message = `${formatTarget(code)} is not a function or a class, so it cannot run as a job.`;
    throw troupeError("INVALID_TARGET", message);
  });
}

/** What the export is, as far as its syntax tells. */
async function kindOf({ file, exportName }: TargetRef): Promise<OutlinedExport["kind"] | undefined> {
  const { SourceModule } = await import("../../code/source-module");
  const { outlineExports } = await import("../../code/export-outline");
  try {
    const outline = outlineExports(new SourceModule(await readFile(file, "utf8"), file));
    return outline?.find(({ name }) => name === exportName)?.kind;
  } catch {
    // The file has compiled, so it is the parser that falls short.
    return undefined;
  }
}
