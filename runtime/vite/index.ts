// The entry point of `troupe/vite`.
export {};
