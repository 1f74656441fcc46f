export { JobQueue } from "./local/local-queue";
