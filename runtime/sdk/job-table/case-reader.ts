import { readFileSync, statSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { Scrubber } from "../../base/secrets";
import { codeOf, messageOf } from "../../base/thrown";
import { withoutLogTail } from "../../contracts/errors/explanation";
import { hasEndedUndone, type JobInfo } from "../../contracts/jobs/status";
import type { Case } from "../../contracts/jobs/table";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import type { HandleRef } from "../../contracts/values/handle-ref";
import { decodeValue } from "../../contracts/values/value-reader";
import { readJobEnvFile } from "../../storage/job-env-file";
import {
  type JobOutcome,
  jobPaths,
  type JobPaths,
  type JobSubmission,
  parseJobFile,
  readEnvironment,
  readSubmission,
} from "../../storage/job-folder";
import { MetricsReader } from "../../storage/job-metrics";
import { type Field, fieldsOf } from "../../views/job-table/fields";
import { Masker } from "../../views/job-table/masking";
import type { Client } from "../client";

export interface ReadCase extends Case {
  /** Whether the arguments or the result were too large to read, so that the few words of the job's status stand in. */
  readonly isAbridged: boolean;
}

interface CaseReaderOptions {
  /** Larger arguments and results are not read. The default is no limit. */
  readonly maxFileBytes?: number;
  /** Asks for the names of a job's parameters. */
  readonly parametersOf?: (id: string) => Promise<string[]>;
}

/** Reads the jobs of one sweep from their folders. A file that cannot be read spoils only its own part of its own row. */
export class CaseReader {
  /** The names of the parameters, by target, since the jobs of one array can have different targets. */
  readonly #parameters = new Map<string, string[]>();
  /** The jobs of an array mostly share their environment, whose secrets take a while to find. */
  #environment: { readonly text: string; readonly scrubber: Scrubber } | undefined;

  constructor(
    private readonly client: Client,
    private readonly options: CaseReaderOptions = {},
  ) {}

  /** A caller that reads a job again and again passes the same `metrics`, so that only the new ones are read. */
  async read(info: JobInfo, metrics = metricsReaderOf(this.client, info.id)): Promise<ReadCase> {
    const { id, state } = info;
    const paths = jobPaths(this.client.workspace.jobFolder(id));
    const problems = new Set<string>();
    const tolerate = async <T>(read: () => T | Promise<T>): Promise<T | undefined> => {
      try {
        return await read();
      } catch (error) {
        const isGone = codeOf(error) === "ENOENT";
        problems.add(isGone ? `Files of the job are no longer in ${paths.folder}.` : messageOf(error));
        return undefined;
      }
    };

    // Without the environment there is no telling what is secret, so no text of the job's own is read.
    const masker = await tolerate(() => new Masker(this.#scrubberOf(paths)));
    const args = masker && (await tolerate(() => this.#argumentsOf(info, paths)));
    const result = masker && state === "DONE" ? await tolerate(() => this.#resultOf(paths)) : undefined;
    await tolerate(() => catchUp(metrics));

    const parts: Field[][] = [];
    if (masker) {
      const named = args === "large" ? [["arguments", info.label] as const] : (args ?? []);
      const value = result === "large" ? info.result : result?.value;
      for (const [name, argument] of named) masker.learn(name, argument);
      masker.learn("", value);
      for (const [name, argument] of named) parts.push(fieldsOf("args", name, masker.copy(name, argument)));
      if (value !== undefined) parts.push(fieldsOf("result", "", masker.copy("", value)));
    }
    if (metrics.points.length > 0) parts.push(fieldsOf("metrics", "", metrics.last));
    const failure = hasEndedUndone(state) ? withoutLogTail(info) : "";
    const error = [masker?.scrub(failure) ?? failure, ...problems].filter(Boolean).join(" ");
    const isAbridged = args === "large" || result === "large";
    return { id, state, error, fields: Object.fromEntries(parts.flat()), isAbridged };
  }

  #scrubberOf(paths: JobPaths): Scrubber {
    const text = readFileSync(paths.environment, "utf8");
    if (this.#environment?.text === text) return this.#environment.scrubber;
    const environment = readEnvironment(paths);
    const submission = readSubmission(paths);
    const scrubber = Scrubber.of({ ...environment, ...this.#envFileOf(submission) });
    for (const name of submission.maskedVariables ?? []) {
      scrubber.addVariable(name, environment[name] ?? "", { all: true });
    }
    this.#environment = { text, scrubber };
    return scrubber;
  }

  /** A sweep's table must still open when its `envFile` has gone. */
  #envFileOf(submission: JobSubmission): Record<string, string> {
    try {
      return readJobEnvFile(submission, this.client.workspace.root);
    } catch {
      return {};
    }
  }

  /** The arguments as they were submitted, whatever a checkpoint has made of them, each with its parameter's name. */
  async #argumentsOf({ id, target }: JobInfo, paths: JobPaths): Promise<[string, unknown][] | "large"> {
    if (this.#isLarge(paths.submission)) return "large";
    // A job among the arguments shows as its id, since its result is in a table of its own.
    const args = decodeArguments(readSubmission(paths).args, describeHandle, (jobId) => jobId);
    const names = this.#parameters.get(target) ?? (await this.#askForParameters(id));
    this.#parameters.set(target, names);
    return args.map((value, index) => [names[index] || `arg${index + 1}`, value]);
  }

  #askForParameters(id: string): Promise<string[]> {
    return this.options.parametersOf?.(id) ?? this.client.control.request("jobs.parameters", { id });
  }

  #resultOf({ result }: JobPaths): { readonly value: unknown } | "large" {
    if (this.#isLarge(result)) return "large";
    const decode = (bytes: Buffer): JobOutcome => decodeValue(bytes, describeHandle) as JobOutcome;
    const outcome = parseJobFile(result, readFileSync(result), decode);
    if (!outcome.ok) throw new Error(`${result} no longer holds the job's result.`);
    return outcome;
  }

  #isLarge(path: string): boolean {
    const { maxFileBytes } = this.options;
    return maxFileBytes !== undefined && statSync(path).size > maxFileBytes;
  }
}

export function metricsReaderOf({ workspace }: Client, id: string): MetricsReader {
  return new MetricsReader(jobPaths(workspace.jobFolder(id)).metrics);
}

export function hasMetrics({ workspace }: Client, id: string): boolean {
  return statSync(jobPaths(workspace.jobFolder(id)).metrics, { throwIfNoEntry: false }) !== undefined;
}

/** Reads all that is new, and yields within a long file, since the editor's other extensions may share this process. */
export async function catchUp(metrics: MetricsReader): Promise<void> {
  while (metrics.readMore()) await setImmediate();
}

/** A table only names what a handle stands for. A live handle would be of no use in a file. */
function describeHandle(ref: HandleRef): string {
  switch (ref.kind) {
    case "actor":
      return `[Actor ${ref.label}]`;
    case "member":
      return `[Actor ${ref.family.options.name}(${ref.key})]`;
    case "deployment":
      return `[Deployment ${ref.application}]`;
    case "value":
      return `[SharedValue of ${ref.bytes} bytes]`;
  }
}
