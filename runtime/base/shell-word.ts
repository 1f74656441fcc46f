/** Quotes any text so that a POSIX shell reads it as one word. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
