// Which folder may import which. Imports of types count too, for layers and for cycles.

/** A folder of runtime/ imports only from the rows below its own. */
const ROWS = [
  ["cli", "testing", "vite"],
  ["server", "worker"],
  ["sdk", "code"],
  ["data"],
  ["rpc", "storage"],
  ["views"],
  ["contracts"],
  ["base"],
];

const inRuntime = (folders) => `^runtime/(${folders.join("|")})/`;

function only(name, from, allowed, comment) {
  return { name, comment, from: { path: from }, to: { path: "^runtime/", pathNot: allowed } };
}

const layers = ROWS.flatMap((row, index) => {
  const below = ROWS.slice(index + 1).flat();
  const comment = "Import only from the rows below; see docs/architecture.md.";
  return row.map((folder) => only("layers", inRuntime([folder]), inRuntime([folder, ...below]), comment));
});

const rules = [
  { name: "no-cycle", from: {}, to: { circular: true } },
  ...layers,
  only("extension", "^extension/", inRuntime(["sdk", "code", "views", "contracts", "base"]), "Go through the SDK."),
  only("webview", "^webview/", inRuntime(["views", "contracts", "base"]), "The webview only draws what it is sent."),
  { name: "not-the-extension", from: { pathNot: "^extension/" }, to: { path: "^extension/" } },
  {
    name: "server-is-no-client",
    comment: "What the server shares with the SDK belongs in rpc/ or contracts/.",
    from: { path: "^runtime/server/" },
    to: { path: "^runtime/sdk/" },
  },
  {
    name: "sdk-entry-points",
    comment:
      "Outside the SDK and its kits for tests, use its public entry points, sdk/tools/ (CLI and extension) or sdk/hosting.ts (workers).",
    from: { pathNot: "^runtime/(sdk|testing|vite)/" },
    to: { path: "^runtime/sdk/", pathNot: "^runtime/sdk/(index.ts|deployments/serve.ts|hosting.ts|tools/)" },
  },
];

export default {
  forbidden: rules.map((rule) => ({ severity: "error", ...rule })),
  options: { includeOnly: "^(runtime|extension|webview)/", tsPreCompilationDeps: true },
};
