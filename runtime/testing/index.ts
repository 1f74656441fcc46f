// The entry point of `troupe/testing`.
export {};
