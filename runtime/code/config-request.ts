import type { Variables } from "../base/secrets";
import type { Params } from "../contracts/control";
import { holdsPlaceholder, valuesOfVariables } from "../contracts/placeholders";
import { readWrittenConfig } from "./config-file";

/** What to send with `config.apply`. `variables` are those that the user may have set for this very deploy. */
export function configRequest(root: string, variables: Variables = {}): Params<"config.apply"> {
  try {
    const written = readWrittenConfig(root);
    return holdsPlaceholder(written) ? { variables: valuesOfVariables(written, variables) } : {};
  } catch {
    // The runtime reads the file too, and says what is wrong with it.
    return {};
  }
}
