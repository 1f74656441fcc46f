export class Hello {
  fetch() {
    return "hello";
  }
}
