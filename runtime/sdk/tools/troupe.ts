// For a tool that makes a `Troupe` around a client of its own. This file loads the whole SDK.

export { defaultNamespace } from "../namespace";
export { Troupe } from "../troupe";
