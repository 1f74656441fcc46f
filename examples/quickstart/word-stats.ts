/** A deployment: a class with a fetch method. Each replica is one instance of it. */
export class WordStats {
  fetch(request: Request) {
    return this.measure(new URL(request.url).searchParams.get("text") ?? "");
  }

  measure(text: string) {
    const words = text.match(/\p{L}+/gu) ?? [];
    return { words: words.length, longest: words.reduce((a, b) => (b.length > a.length ? b : a), "") };
  }
}
