import type { Function as FunctionNode, Node, TSType } from "@babel/types";
import { count, shortened } from "../base/words";
import { type TargetRef, targetName } from "../contracts/target";
import { checkArguments, type Mismatch, type Parameter, parseParameter } from "./check-arguments";
import { exportsOf } from "./find-exports";
import { isClass, isFunction, type ParameterList } from "./members";
import { parameterUse } from "./parameter-use";
import { readImport } from "./read-import";
import { nameOf, SourceModule } from "./source-module";

/** The function of a job, as far as its source tells. */
interface JobFunction {
  readonly name: string;
  readonly list: ParameterList;
  readonly parameters: readonly Parameter[];
  /** Absent for a `run` method that is inherited. */
  readonly definition: FunctionNode | undefined;
}

/** Checking the written types takes a parse for each call, so only this many calls get that check. */
const MAX_TYPED_CALLS = 100;

/**
 * Says how the argument lists of a submission's jobs do not fit their function, in whole sentences. A mismatch is certain
 * only if no job could work, since a sweep with a few bad cases still has results to give. `text` is the target's file.
 */
export function checkCases(
  text: string,
  target: TargetRef,
  calls: readonly (readonly unknown[])[],
): Mismatch | undefined {
  const job = jobFunctionOf(text, target);
  if (!job) return undefined;
  // The cases of a sweep have few shapes, and judging one takes a walk through the function.
  const byShape = new Map<string, Mismatch | undefined>();
  const mismatches = calls.map((args) => {
    const last = args.at(-1);
    const shape = JSON.stringify([args.map((value) => typeof value), isRecord(last) && Object.keys(last)]);
    if (!byShape.has(shape)) byShape.set(shape, shapeMismatch(job, args));
    return byShape.get(shape);
  });
  const [first, ...others] = mismatches.filter((mismatch) => mismatch !== undefined);
  if (!first) return typeMismatch(job, calls);
  if (others.length + 1 === calls.length) {
    return { ...first, isCertain: first.isCertain && others.every(({ isCertain }) => isCertain) };
  }
  return { text: `In ${others.length + 1} of ${count(calls.length, "case")}: ${first.text}`, isCertain: false };
}

/** A file that does not parse is left to the bundler, which reports it with its place. */
function jobFunctionOf(text: string, target: TargetRef): JobFunction | undefined {
  let module: SourceModule;
  try {
    module = new SourceModule(text, target.file, readImport);
  } catch {
    return undefined;
  }
  const found = exportsOf(module).find(({ name }) => name === target.exportName);
  const exported = module.exports.find(([name]) => name === target.exportName);
  if (!found || !exported) return undefined;
  const run = found.kind === "class" ? found.methods.find(({ name }) => name === "run") : undefined;
  const list = found.kind === "function" ? found.parameters : run?.parameters;
  if (!list) return undefined;
  return {
    name: run ? `${targetName(target)}.run` : targetName(target),
    list,
    parameters: list.texts.map(parseParameter),
    definition: definitionOf(module.resolve(exported[1])),
  };
}

function definitionOf(node: Node): FunctionNode | undefined {
  if (!isClass(node)) return isFunction(node) ? node : undefined;
  for (const member of node.body.body) {
    if (member.type !== "ClassMethod" && member.type !== "ClassProperty") continue;
    if (member.static || nameOf(member.key) !== "run") continue;
    const value = member.type === "ClassMethod" ? member : member.value;
    return value && isFunction(value) ? value : undefined;
  }
  return undefined;
}

/** Judges the last argument, which is where a row or a combination of a grid arrives. */
function shapeMismatch(job: JobFunction, args: readonly unknown[]): Mismatch | undefined {
  const { parameters, list } = job;
  if (list.overloads.length > 0 || args.length === 0) return undefined;
  const position = args.length - 1;
  const receiver = parameters[position];
  const last = args[position];
  // A row that is an array is spread, so its first value may meet the pattern and leave the others without a parameter.
  const final = parameters.at(-1);
  if (!receiver) return final?.keys?.length ? valueForObject(job, args[parameters.length - 1]) : undefined;
  if (receiver.isRest) return undefined;
  if (!receiver.isPattern) return isRecord(last) ? objectForValues(job, position, Object.keys(last)) : undefined;
  if (!receiver.keys?.length) return undefined;
  return isRecord(last) ? missingKeys(job, receiver, Object.keys(last)) : valueForObject(job, last);
}

/** A text is left alone, since a pattern can take its `length`. */
function valueForObject(job: JobFunction, value: unknown): Mismatch | undefined {
  if (typeof value !== "number" && typeof value !== "boolean") return undefined;
  const text = `${signatureOf(job)} takes an object apart, but would get a ${typeof value}. Give each case as an object, or as a row under a header.`;
  return { text, isCertain: true };
}

/** One object arrives at `position`, where the function may expect the object's values one by one. */
function objectForValues(job: JobFunction, position: number, columns: readonly string[]): Mismatch | undefined {
  const { parameters, definition } = job;
  const [receiver, ...later] = parameters.slice(position) as [Parameter, ...Parameter[]];
  const use = definition ? parameterUse(definition, receiver.name, columns) : "unknown";
  if (use === "object") return undefined;

  const columnOf = ({ name }: Parameter): string | undefined => columns.find((each) => areAlike(each, name));
  const isNamed = columnOf(receiver) !== undefined;
  const laterNamed = later.filter((parameter) => !parameter.isRest && columnOf(parameter) !== undefined);
  const leftOut = laterNamed.filter(({ isOptional }) => !isOptional);
  const isDeclaredPlain = receiver.type ? isPlainType(receiver.type) : isPlainLiteral(receiver.fallback);
  const mayBeObject = !isDeclaredPlain && (receiver.type !== undefined || receiver.fallback !== undefined);
  const isCertain =
    use === "number" ||
    leftOut.length > 1 ||
    (isNamed && (isDeclaredPlain || leftOut.length > 0 || (laterNamed.length > 0 && !mayBeObject)));
  const isDoubtful = isDeclaredPlain || leftOut.length > 0 || (isNamed && !mayBeObject);
  if (!isCertain && !isDoubtful) return undefined;

  const missing = later.filter(({ isOptional, isRest }) => !isOptional && !isRest).map(({ name }) => name);
  const nothing = missing.length > 0 ? `, and nothing as ${missing.join(", ")}` : "";
  const fault = `${signatureOf(job)} would get the whole object ${objectText(columns)} as ${receiver.name}${nothing}.`;
  const leading = parameters.slice(0, position).map(({ name }) => name);
  const mended = `${job.name}(${[...leading, objectText(columns)].join(", ")})`;
  const advice = `Write it as ${mended}, or give the values one by one, as a row that is a JSON array does.`;
  return { text: `${fault} ${advice}`, isCertain };
}

/** JavaScript has no way to say that a key is optional, so a missing one is never certain. */
function missingKeys(
  job: JobFunction,
  { keys = [], type }: Parameter,
  columns: readonly string[],
): Mismatch | undefined {
  const unfilled = keys.filter(({ name }) => !columns.includes(name));
  const unused = columns.filter((column) => !keys.some(({ name }) => name === column));
  const misspelt = unfilled.find(
    ({ name, hasDefault }) => hasDefault && unused.some((column) => areAlike(column, name)),
  );
  if (misspelt) {
    const text = `${signatureOf(job)} would get ${objectText(columns)}, so ${misspelt.name} would keep its default in every case. Check the names.`;
    return { text, isCertain: false };
  }
  // A type that is written in place says which keys are required, and is checked with the other types.
  if (type?.type === "TSTypeLiteral") return undefined;
  const missing = unfilled.filter(({ hasDefault }) => !hasDefault);
  // With a named type the key may well be optional, unless a column is left over that was probably meant.
  if (missing.length === 0 || (type && unused.length === 0)) return undefined;
  const names = missing.map(({ name }) => name).join(", ");
  const text = `${signatureOf(job)} would get ${objectText(columns)}, which has no ${names}. Check the names.`;
  return { text, isCertain: false };
}

/** Nothing checks types when a job runs, and a function may work in spite of them. */
function typeMismatch(job: JobFunction, calls: readonly (readonly unknown[])[]): Mismatch | undefined {
  // The check knows only what JSON can hold, and a data file can also give dates, big integers and bytes.
  for (const [index, args] of calls.slice(0, MAX_TYPED_CALLS).entries()) {
    const mismatch = args.every(isJson) ? checkArguments(job.list, args) : undefined;
    if (!mismatch?.isCertain) continue;
    const subject = calls.length > 1 ? `The arguments of case ${index}` : "The arguments";
    return { text: `${subject} do not fit ${signatureOf(job)}: ${mismatch.text}`, isCertain: false };
  }
  return undefined;
}

/** A default value is left out, since it may be a secret. */
function signatureOf({ name, parameters }: JobFunction): string {
  const names = parameters.map((each) => (each.keys ? objectText(each.keys.map((key) => key.name)) : each.name));
  return `${name}(${names.join(", ")})`;
}

function objectText(keys: readonly string[]): string {
  return `{ ${shortened(keys.join(", "), 80)} }`;
}

/** A column `Learning rate` or `learning_rate` is meant for the parameter `learningRate`. */
function areAlike(column: string, name: string): boolean {
  const bare = (text: string): string => text.toLowerCase().replace(/[\s_-]/g, "");
  return bare(column) === bare(name);
}

function isPlainType(type: TSType): boolean {
  if (type.type === "TSUnionType") return type.types.every(isPlainType);
  return /^TS((Number|String|Boolean|BigInt|Null|Undefined)Keyword|LiteralType)$/.test(type.type);
}

function isPlainLiteral(node: Node | undefined): boolean {
  return /^(Numeric|String|Boolean|BigInt)Literal$/.test(node?.type ?? "");
}

function isRecord(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || prototype === Object.prototype;
}

function isJson(value: unknown): boolean {
  if (Array.isArray(value) || isRecord(value)) return Object.values(value).every(isJson);
  return value === null || ["number", "string", "boolean"].includes(typeof value);
}
