/** The variable that holds the token of one cluster. `RAY_AUTH_TOKEN` serves for all that have none. */
export function tokenVariable(cluster: string): string {
  return `TROUPE_TOKEN_${cluster.toUpperCase().replaceAll("-", "_")}`;
}

export function tokensIn(environment: Readonly<Record<string, string | undefined>>): Record<string, string> {
  const isToken = ([name, value]: [string, unknown]): boolean =>
    Boolean(value) && (name === "RAY_AUTH_TOKEN" || name.startsWith("TROUPE_TOKEN_"));
  return Object.fromEntries(Object.entries(environment).filter(isToken)) as Record<string, string>;
}

export function withoutTokens<Value extends string | undefined>(
  environment: Readonly<Record<string, Value>>,
): Record<string, Value> {
  const tokens = tokensIn(environment);
  return Object.fromEntries(Object.entries(environment).filter(([name]) => !Object.hasOwn(tokens, name)));
}
