export const MASK = "[masked]";

export type Variables = Readonly<Record<string, string | undefined>>;

/** Tested against a name that has been split into lower-case words. */
const SECRET_NAMES = [
  /(^| )(pass|pwd|token|auth|authorization|cookie|jwt|bearer|dsn)( |$)/,
  /(^| )(api|private|access|signing|encryption|license) ?keys?( |$)/,
  /pass(word|wd|phrase)|secret|credential|[a-z]token( |$)/,
  /(access|refresh|api|auth|session) tokens( |$)/,
];
/** Variables that say where and how a process runs. Their values turn up in ordinary paths and messages. */
const ORDINARY_VARIABLE =
  /^(_|(OLD)?PWD|INIT_CWD|HOME|PATH|TE?MP(DIR)?|USER(NAME|PROFILE)?|LOGNAME|HOSTNAME|SHELL|LANG|(COLOR)?TERM.*|NODE|NODE_ENV|(LC|XDG|npm|TROUPE)_.*)$/;
const ORDINARY_VALUE = /^(localhost|127\.0\.0\.1|production|development)$/;
const URL_PASSWORD = /^[\w+]+:\/\/[^\s/:@]*:([^\s/@]+)@/;
const MIN_SECRET_LENGTH = 4;
const MIN_VARIABLE_LENGTH = 8;

/** Whether a variable or property of this name is likely to hold a secret. `maxTokens` and `passed` are not. */
export function looksSecret(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[^a-z]+/gi, " ")
    .toLowerCase()
    .trim();
  return SECRET_NAMES.some((pattern) => pattern.test(words)) && !ORDINARY_VARIABLE.test(name);
}

/** Takes known secrets out of text, wherever in it they have ended up. */
export class Scrubber {
  /**
   * Makes a scrubber for the variables whose names look secret. With `all`, it also hides every other variable whose value
   * is long enough to be a secret.
   */
  static of(variables: Variables, { all = false } = {}): Scrubber {
    const scrubber = new Scrubber();
    for (const [name, value = ""] of Object.entries(variables)) scrubber.addVariable(name, value, { all });
    return scrubber;
  }

  /** The longest secrets come first, because a secret may contain a shorter one. */
  #secrets: [secret: string, standIn: string][] = [];

  addVariable(name: string, value: string, { all = false } = {}): void {
    const isOrdinary = value.length < MIN_VARIABLE_LENGTH || ORDINARY_VARIABLE.test(name) || ORDINARY_VALUE.test(value);
    if (looksSecret(name) || (all && !isOrdinary)) {
      for (const form of [value, ...encodedForms(value)]) this.add(form, `$${name}`);
    }
    // A database's error may quote the password without the URL around it.
    const password = URL_PASSWORD.exec(value)?.[1] ?? "";
    if (password.length >= MIN_VARIABLE_LENGTH) this.add(password);
  }

  add(secret: string, standIn = MASK): void {
    // A secret of several lines may be printed with each line indented or quoted, so each line is a secret too.
    if (secret.includes("\n")) {
      for (const line of secret.split(/\r?\n/)) if (line.length >= MIN_VARIABLE_LENGTH) this.add(line, standIn);
    }
    const isTooCommon = secret.length < MIN_SECRET_LENGTH || secret === "true" || secret === "false";
    if (isTooCommon || this.#secrets.some(([known]) => known === secret)) return;
    this.#secrets.push([secret, standIn]);
    this.#secrets.sort(([a], [b]) => b.length - a.length);
  }

  /** Also masks the password in a URL, and the value of a query parameter whose name looks secret. */
  scrub(text: string): string {
    return this.scrubKnown(text)
      .replace(/(:\/\/[^\s/:@]{0,200}:)[^\s/@]{1,200}@/g, `$1${MASK}@`)
      .replace(/([?&][\w-]{1,40}=)[^\s&"']+/g, (whole, name: string) => (looksSecret(name) ? name + MASK : whole));
  }

  scrubKnown(text: string): string {
    return this.#secrets.reduce((rest, [secret, standIn]) => rest.replaceAll(secret, () => standIn), text);
  }
}

/** A secret as it stands in a URL, in a form, in a JSON string, and in a header of basic authentication. */
function encodedForms(secret: string): string[] {
  if (secret.length < MIN_VARIABLE_LENGTH || !secret.isWellFormed()) return [];
  const inBase64 = [secret, `${secret}:`].map((text) => Buffer.from(text).toString("base64"));
  const inForm = new URLSearchParams({ "": secret }).toString().slice(1);
  return [encodeURIComponent(secret), inForm, JSON.stringify(secret).slice(1, -1), ...inBase64];
}
