#!/usr/bin/env node
import { CommanderError } from "commander";
import { hasCode, troupeError } from "../contracts/errors/errors";
import { exitWhenReaderLeaves, Output } from "./output";
import { createProgram } from "./program";

const { program, context } = createProgram();

function report(error: unknown): void {
  // Commander also throws after it has printed the help or the version.
  if (error instanceof CommanderError && error.exitCode === 0) return;
  const failure = error instanceof CommanderError ? usageError(error) : error;
  new Output(hasJsonFlag()).failure(failure);
  process.exitCode = hasCode(failure, "USAGE") ? 2 : 1;
}

/** Reads the command line itself, because commander may have stopped at an error before it came to the flag. */
function hasJsonFlag(): boolean {
  const end = process.argv.indexOf("--");
  return process.argv.slice(2, end === -1 ? undefined : end).includes("--json");
}

function usageError({ code, message }: CommanderError): Error {
  if (code === "commander.help") return troupeError("USAGE", "Name a command.");
  return troupeError("USAGE", `${message.replace(/^error: /, "")}\nAdd --help to see how the command is used.`);
}

process.stdout.on("error", exitWhenReaderLeaves);

void program
  .parseAsync()
  .catch(report)
  .finally(() => context.close());
