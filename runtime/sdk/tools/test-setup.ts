export { isolateProcess, removeIsolatedRuntimes } from "../isolate-process";
