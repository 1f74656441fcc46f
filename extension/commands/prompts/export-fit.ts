import type { FoundExport } from "../../../runtime/code/find-exports";
import { HOOKS } from "../../../runtime/contracts/actors/classes";

// How well an export fits each command. The picker preselects only an export that fits, and says why the others do not.

/**
 * The grades, from the best to the worst. A server that its file starts leads, since that file also sets up what the app
 * needs. A command can take an `unlikely` export, and will fail with an `unfit` one.
 */
const GRADES = ["startedServer", "server", "best", "good", "unlikely", "unfit"] as const;

/** A function that judges an export gives no `Fit` for one that is not to be offered at all. */
export interface Fit {
  readonly grade: (typeof GRADES)[number];
  /** Why the export is unlikely or unfit. It continues a sentence about the export, as "has no fetch method" does. */
  readonly reason?: string;
}

export interface Candidate {
  readonly fit: Fit;
  readonly isInOpenFile: boolean;
}

export const BEST: Fit = { grade: "best" };
const GOOD: Fit = { grade: "good" };

export function fitsWell({ fit }: Candidate): boolean {
  return rankOf(fit) <= rankOf(GOOD);
}

/** The lowest rank is the best. */
export function rankOf({ grade }: Fit): number {
  return GRADES.indexOf(grade);
}

/** What fits well comes first, wherever it is written. Among that, the open file's exports lead. */
export function byFit(a: Candidate, b: Candidate): number {
  const byGrade = rankOf(a.fit) - rankOf(b.fit);
  const byFile = Number(b.isInOpenFile) - Number(a.isInOpenFile);
  return fitsWell(a) && fitsWell(b) ? byFile || byGrade : byGrade || byFile;
}

export function canRun(found: FoundExport): boolean {
  return found.kind === "function" || (found.kind === "class" && has(found, "run"));
}

/** A function counts only if it looks as if it takes a request. */
export function canDeploy({ kind, name, parameters }: FoundExport): boolean {
  return kind !== "function" || name === "fetch" || /^_?req|: Request\b/.test(parameters.texts[0] ?? "");
}

export function actorFit(found: FoundExport): Fit | undefined {
  if (found.kind !== "class") return undefined;
  const keepsState = found.properties.includes("state");
  if (has(found, "fetch") && !keepsState) return unlikely("has a fetch method and no state, as a service does");
  if (found.methods.length === 0 && !found.mayHaveMore) return unfit("has no methods to call");
  return keepsState ? BEST : GOOD;
}

export function deployFit(found: FoundExport): Fit | undefined {
  if (found.server) return { grade: found.server.isStarted ? "startedServer" : "server" };
  if (!canDeploy(found)) return undefined;
  if (found.kind !== "function" && !has(found, "fetch")) {
    return found.mayHaveMore
      ? unlikely("has no fetch method that Troupe can see")
      : unfit("has no fetch method, so it answers calls but not HTTP requests");
  }
  const handler = found.kind === "function" ? found : found.methods.find(({ name }) => name === "fetch");
  const [first = "", second = ""] = handler?.parameters.texts ?? [];
  const type = typeOf(first);
  if (/^res(ponse)?\b/.test(second)) {
    return unfit("takes a response to write to, but must return one or be passed to createServer");
  }
  if (type !== undefined && !/Request\b(?!\[)|^(any|unknown)$/.test(type)) return unlikely("does not take a Request");
  return found.kind === "function" ? GOOD : BEST;
}

export function jobFit(found: FoundExport): Fit | undefined {
  if (!canRun(found)) return found.kind === "class" && found.mayHaveMore ? unfit(NO_VISIBLE_RUN) : undefined;
  if (found.kind === "class" && found.parameters.texts.some(isRequired)) {
    return unfit("needs arguments for its constructor, which a job does not get");
  }
  return takesRequest(found) ? unfit(TAKES_REQUEST) : BEST;
}

/** For a stage of a pipeline, which is given an array of rows. A class is called through `run` or its only method. */
export function stageFit(found: FoundExport): Fit | undefined {
  if (found.kind === "object" || found.kind === "server") return undefined;
  const methods = found.methods.filter(({ name }) => !HOOKS.has(name));
  const method = methods.find(({ name }) => name === "run") ?? (methods.length === 1 ? methods[0] : undefined);
  const called = found.kind === "function" ? found : method;
  if (!called) {
    return found.mayHaveMore ? unlikely(NO_VISIBLE_RUN) : unfit("has neither a run method nor just one method");
  }
  if (takesRequest(called)) return unfit(TAKES_REQUEST);
  const [first] = called.parameters.texts;
  const type = typeOf(first ?? "") ?? "";
  if (first === undefined || /^(number|string|boolean)$/.test(type)) return unfit("does not take an array of rows");
  return /\[\]$|Array</.test(type) || /^(rows|batch)\b/.test(first) ? BEST : GOOD;
}

const NO_VISIBLE_RUN = "has no run method that Troupe can see";
const TAKES_REQUEST = "takes a Request, as a service does";

export function unlikely(reason: string): Fit {
  return { grade: "unlikely", reason };
}

function unfit(reason: string): Fit {
  return { grade: "unfit", reason };
}

function has({ methods, properties }: FoundExport, member: string): boolean {
  return properties.includes(member) || methods.some(({ name }) => name === member);
}

function takesRequest({ parameters }: Pick<FoundExport, "parameters">): boolean {
  return typeOf(parameters.texts[0] ?? "") === "Request";
}

/** The type of a parameter that is a plain name. */
function typeOf(parameter: string): string | undefined {
  return /^[\w$]+\??: (.+?)(?: = .*)?$/.exec(parameter)?.[1];
}

function isRequired(parameter: string): boolean {
  return /^[\w$]+: /.test(parameter) && !/ = |\bundefined\b/.test(parameter);
}
