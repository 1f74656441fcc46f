import troupe from "troupe/vite";
import { defineConfig } from "vitest/config";

// The plugin keeps every test out of this folder's real runtime, and lets a test pass a class to Troupe as it is.
export default defineConfig({ plugins: [troupe()] });
