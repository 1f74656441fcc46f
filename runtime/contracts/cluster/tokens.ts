/** Ray's own variable, whose token serves every cluster that has none of its own. */
const SHARED_VARIABLE = "RAY_AUTH_TOKEN";
const VARIABLE_PREFIX = "TROUPE_TOKEN_";

/** The name of the variable that holds one cluster's own token. */
export function tokenVariable(cluster: string): string {
  return VARIABLE_PREFIX + cluster.toUpperCase().replaceAll("-", "_");
}

/** The token to use for a cluster. An empty value counts as none. */
export function tokenFor(cluster: string, tokens: Readonly<Record<string, string>>): string | undefined {
  return tokens[tokenVariable(cluster)] || tokens[SHARED_VARIABLE] || undefined;
}

/** The variables of an environment that hold a cluster's token. */
export function tokensIn(environment: Readonly<Record<string, string | undefined>>): Record<string, string> {
  return Object.fromEntries(Object.entries(environment).filter(isToken)) as Record<string, string>;
}

export function withoutTokens<Value extends string | undefined>(
  environment: Readonly<Record<string, Value>>,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(environment).filter((variable) => !isToken(variable)));
}

function isToken([name, value]: [string, string | undefined]): boolean {
  return Boolean(value) && (name === SHARED_VARIABLE || name.startsWith(VARIABLE_PREFIX));
}
