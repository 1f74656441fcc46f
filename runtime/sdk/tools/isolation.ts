export { isolateProcess, removeIsolatedRuntimes } from "../isolation";
