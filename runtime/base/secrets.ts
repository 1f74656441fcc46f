export const MASK = "[masked]";

const SECRET_WORD =
  /(^| )(pass|pwd|token|auth|authorization|cookie|jwt|bearer|dsn|(api|private|access|signing|encryption|license) ?keys?)( |$)|pass(word|wd|phrase)|secret|credential|[a-z]token( |$)|(access|refresh|api|auth|session) tokens( |$)/;
/** Variables that say where and how a process runs. Their values turn up in ordinary paths and messages. */
const ORDINARY_VARIABLE =
  /^(_|(OLD)?PWD|INIT_CWD|HOME|PATH|TE?MP(DIR)?|USER(NAME|PROFILE)?|LOGNAME|HOSTNAME|SHELL|LANG|(COLOR)?TERM.*|NODE|NODE_ENV|(LC|XDG|npm|TROUPE)_.*)$/;
const MIN_SECRET_LENGTH = 4;
const MIN_VARIABLE_LENGTH = 8;

/** Whether a variable or property of this name is likely to hold a secret. `maxTokens` and `passed` are not. */
export function looksSecret(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[^a-z]+/gi, " ")
    .toLowerCase()
    .trim();
  return SECRET_WORD.test(words) && !ORDINARY_VARIABLE.test(name);
}

/** Takes known secrets out of text, wherever in it they have ended up. */
export class Scrubber {
  /** Knows the variables with a secret's name and, with `all`, also every other whose value could be one. */
  static of(environment: Readonly<Record<string, string | undefined>>, { all = false } = {}): Scrubber {
    const scrubber = new Scrubber();
    for (const [name, value = ""] of Object.entries(environment)) {
      if (looksSecret(name) || (all && value.length >= MIN_VARIABLE_LENGTH && !ORDINARY_VARIABLE.test(name))) {
        scrubber.add(value, `$${name}`);
      }
    }
    return scrubber;
  }

  /** The longest come first, since one may hold another. */
  #secrets: [secret: string, standIn: string][] = [];

  add(secret: string, standIn = MASK): void {
    // A key of several lines is printed with each of them indented or quoted.
    if (secret.includes("\n")) {
      for (const line of secret.split(/\r?\n/)) if (line.length >= MIN_VARIABLE_LENGTH) this.add(line, standIn);
    }
    if (
      secret.length < MIN_SECRET_LENGTH ||
      /^(true|false)$/.test(secret) ||
      this.#secrets.some(([known]) => known === secret)
    ) {
      return;
    }
    this.#secrets = [...this.#secrets, [secret, standIn] as [string, string]].sort((a, b) => b[0].length - a[0].length);
  }

  scrub(text: string): string {
    const known = this.#secrets.reduce((rest, [secret, standIn]) => rest.replaceAll(secret, () => standIn), text);
    return known
      .replace(/(:\/\/[^\s/:@]{0,200}:)[^\s/@]{1,200}@/g, `$1${MASK}@`)
      .replace(/([?&][\w-]{1,40}=)[^\s&"']+/g, (whole, name: string) => (looksSecret(name) ? name + MASK : whole));
  }
}
