import { readdirSync, readFileSync } from "node:fs";

/** The file descriptors of this process. Every connection, file and pipe to a worker takes one. */
export interface Descriptors {
  readonly limit: number;
  readonly open: number;
}

/** Gives nothing where the system sets no limit, or if the count itself fails for want of a descriptor. */
export function countDescriptors(): Descriptors | undefined {
  if (process.platform === "win32") return undefined;
  try {
    const limit = Number(process.platform === "linux" ? limitOnLinux() : limitInReport());
    return Number.isFinite(limit) ? { limit, open: readdirSync("/dev/fd").length } : undefined;
  } catch {
    return undefined;
  }
}

/** The limit is read each time, since it can be changed while the process runs. */
function limitOnLinux(): string | undefined {
  return /^Max open files\s+(\S+)/m.exec(readFileSync("/proc/self/limits", "utf8"))?.[1];
}

let reportedLimit: number | string | undefined;

/** Node gives the limit only as part of a diagnostic report, which is too slow to make more than once. */
function limitInReport(): number | string {
  if (reportedLimit === undefined) {
    // The report would otherwise look up the host name of each open connection.
    Object.assign(process.report, { excludeNetwork: true });
    const report = process.report.getReport() as { userLimits: { open_files: { soft: number | string } } };
    reportedLimit = report.userLimits.open_files.soft;
  }
  return reportedLimit;
}
