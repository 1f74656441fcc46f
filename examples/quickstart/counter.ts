/** An actor: a plain class. Register it under a name, and any process can call it. */
export class Counter {
  state = { total: 0 };

  add(n: number) {
    return (this.state.total += n);
  }
}
