export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);

export const ascending = (numbers: Iterable<number>) => [...numbers].sort((a, b) => a - b);

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export const jsonLines = (text: string) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** Runs `task`, and also gives what it printed with `console.warn`, which it keeps out of the test's output. */
export async function withWarnings<T>(task: () => Promise<T>) {
  const original = console.warn;
  const warnings = [] as string[];
  console.warn = (text) => void warnings.push(text);
  try {
    return { value: await task(), warnings: warnings.join("\n") };
  } finally {
    console.warn = original;
  }
}
