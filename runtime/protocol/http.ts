/** Headers are a flat list of names and values, so that repeated ones stay apart. */
export type HttpRequest = [method: string, url: string, headers: string[], body: Uint8Array | null];
export type HttpResponse = [status: number, headers: string[], body: Uint8Array | string | null];
