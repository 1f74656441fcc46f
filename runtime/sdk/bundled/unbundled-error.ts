import { codeOf } from "../../base/thrown";

const ADVICE =
  "Troupe bundles a file that is named by its path only if it can read that path from the source, as in " +
  'new URL("./worker.ts", import.meta.url) or path.join(__dirname, "routes", name). Any other file must be JavaScript, and on this disk.';
/** Node begins the stack of a syntax error with its place. */
const SYNTAX_ERROR_IN_TYPESCRIPT = /^.*\.([cm]?ts|tsx):\d+\r?\n/;

/** Adds the reason to an error that Node gave for TypeScript, or for a thread's missing file. Others stay as they are. */
export function explainUnbundled(error: unknown): void {
  if (!(error instanceof Error) || error.message.includes(ADVICE)) return;
  const { message, stack = "", requireStack } = error as Error & { requireStack?: unknown[] };
  const isTypeScript = codeOf(error) === "ERR_UNKNOWN_FILE_EXTENSION" || SYNTAX_ERROR_IN_TYPESCRIPT.test(stack);
  if (!isTypeScript && requireStack?.length !== 0) return;
  const explained = `${message}. ${ADVICE}`;
  Reflect.set(error, "message", explained);
  Reflect.set(
    error,
    "stack",
    stack.replace(message, () => explained),
  );
}
