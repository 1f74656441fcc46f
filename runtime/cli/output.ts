import { inspect } from "node:util";
import { ignore } from "../base/deferred";
import { codeOf, messageOf } from "../base/thrown";
import { isSkippable } from "../contracts/data/skippable";
import { TroupeError } from "../contracts/errors/errors";
import { framesOf, locationOf } from "../contracts/errors/stack";
import { toJson } from "../contracts/values/json";
import { maskSecrets } from "../storage/known-secrets";

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 } as const;
export type Colour = keyof typeof COLOURS;

const SLOW_TASK_MS = 3000;

/** Writes a command's outcome, for people or, with `--json`, as exactly one JSON value on standard output. */
export class Output {
  constructor(readonly isJson: boolean) {}

  /** Prints `value` with `--json`, and otherwise `forPeople`, unless that is empty. */
  result(value: unknown, forPeople: string): void {
    const text = this.isJson ? toJson(value, process.stdout.isTTY ? 2 : undefined) : forPeople;
    if (text) process.stdout.write(`${text}\n`);
  }

  /** Prints something that user code returned. */
  value(value: unknown): void {
    if (this.isJson || value === undefined) return this.result(value, "");
    const options = { depth: null, maxArrayLength: null, maxStringLength: null, colors: hasColour(process.stdout) };
    this.result(value, typeof value === "string" && value !== "" ? value : inspect(value, options));
  }

  /** Prints progress or a warning on standard error, since neither is part of the result. */
  note(text: string): void {
    process.stderr.write(`${paint("dim", text, process.stderr)}\n`);
  }

  /** Says `text` if `task` takes a while, and then whatever `reason` has to add. */
  async whileWaiting<T>(task: Promise<T>, text: string, reason?: () => Promise<string | undefined>): Promise<T> {
    let isOver = false;
    const tell = async (): Promise<void> => {
      const words = [text, await reason?.().catch(ignore)].filter(Boolean).join(" ");
      if (words && !isOver) this.note(words);
    };
    const timer = setTimeout(() => void tell(), SLOW_TASK_MS);
    return task.finally(() => {
      isOver = true;
      clearTimeout(timer);
    });
  }

  failure(error: unknown): void {
    const isOurs = error instanceof TroupeError;
    const message = messageOf(error);
    const stack = userStackOf(error);
    if (this.isJson) {
      const code = codeOf(error) ?? "THROWN";
      const name = error instanceof Error ? error.name : undefined;
      const skippable = isSkippable(error) || undefined;
      return this.result(
        { error: { code, message, name, location: locationOf(error), stack, isSkippable: skippable } },
        "",
      );
    }
    const frames = userFramesOf(error);
    const label = isOurs || !(error instanceof Error) ? "error" : error.name;
    process.stderr.write([`${paint("red", `${label}:`, process.stderr)} ${message}`, ...frames, ""].join("\n"));
  }
}

export function paint(colour: Colour, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return text && hasColour(stream) ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text;
}

/** A reader such as `head` may leave early, which is no failure. */
export function exitWhenReaderLeaves(error: unknown): void {
  process.exit(codeOf(error) === "EPIPE" ? 0 : 1);
}

/** The "at …" lines of a failure, or none if no frame has a place in the user's source. */
export function userFramesOf(error: unknown): string[] {
  const stack = userStackOf(error) ?? "";
  if (framesOf(stack).length === 0) return [];
  return stack.match(/^\s+at .*$/gm) ?? [];
}

/** Troupe's own stack would tell the user nothing, so only the stack of what their code threw is shown. */
function userStackOf(error: unknown): string | undefined {
  const thrown = error instanceof TroupeError ? error.cause : error;
  return thrown instanceof Error && thrown.stack ? maskSecrets(thrown.stack) : undefined;
}

function hasColour(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && stream.hasColors();
}
