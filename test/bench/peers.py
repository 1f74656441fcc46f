"""The peers' side of the benchmark. Usage: peers.py <case> [argument...]

Each case is a generator that takes one step for each line of standard input, and yields that step's answer.
"""

import json
import os
import shutil
import signal
import sys
import time
import urllib.request

URL = "http://127.0.0.1:8001/"


def connect():
    import ray

    # The head is starting in this folder. Its node opens this socket, and registers a moment later.
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        try:
            if os.path.exists("session_latest/sockets/raylet"):
                ray.init(address="127.0.0.1:6379", _node_ip_address="127.0.0.1", log_to_driver=False, logging_level="ERROR")
                return ray
        except ConnectionError:
            pass
        time.sleep(0.02)
    raise TimeoutError(open("daemons.log").read())


def milliseconds(task):
    started = time.perf_counter()
    task()
    return 1000 * (time.perf_counter() - started)


def expect(actual, expected):
    assert actual == expected, (actual, expected)


class Echo:
    def echo(self, value):
        return value

    def length(self, array):
        return len(array)


def rates(ray, call, wave, make=lambda n: n):
    while True:
        started, calls = time.perf_counter(), 0
        while time.perf_counter() - started < 0.7:
            values = [make(calls + index) for index in range(wave)]
            expect(ray.get([call(value) for value in values]), values)
            calls += wave
        yield calls / (time.perf_counter() - started)


def first_reply():
    ray = connect()
    actor = ray.remote(Echo).remote()
    yield expect(ray.get(actor.echo.remote(1)), 1)


def create():
    ray = connect()
    actor_class = ray.remote(Echo)
    for number in range(1000):
        time.sleep(0.4)
        actors = []

        def spawn():
            actors.append(actor_class.options(name=f"new-{number}").remote())
            expect(ray.get(actors[0].echo.remote(1)), 1)

        elapsed = milliseconds(spawn)
        ray.kill(actors[0])
        yield elapsed


def calls(wave, template="null"):
    ray = connect()
    actor, shape = ray.remote(Echo).remote(), json.loads(template)
    yield from rates(ray, actor.echo.remote, int(wave), lambda n: {**shape, "id": n} if shape else n)


def pool():
    ray = connect()
    yield from rates(ray, ray.remote(lambda value: value).remote, 1000)


def large():
    import numpy

    ray = connect()
    actor, array = ray.remote(Echo).remote(), numpy.ones(1024 * 1024)
    while True:
        yield milliseconds(lambda: [expect(ray.get(actor.length.remote(array)), len(array)) for _ in range(40)]) / 40


def deploy(text):
    from ray import serve

    @serve.deployment(max_ongoing_requests=100, logging_config={"enable_access_log": False})
    class Hello:
        async def __call__(self, request):
            return text or str(os.getpid())

    serve.run(Hello.bind())


def start_serve():
    connect()
    from ray import serve

    serve.start(http_options={"host": "127.0.0.1", "port": 8001}, logging_config={"enable_access_log": False})


def fetch():
    try:
        return urllib.request.urlopen(URL, timeout=60).read().decode()
    except OSError:
        return None


def http():
    start_serve()
    deploy("hello")
    yield URL


def redeploy():
    start_serve()
    deploy("hello")
    for version in range(1, 1000):
        yield milliseconds(lambda: (deploy(str(version)), expect(fetch(), str(version))))


def recovery():
    start_serve()
    deploy(None)

    def kill():
        pid = fetch()
        os.kill(int(pid), signal.SIGKILL)
        while fetch() in (None, pid):
            time.sleep(0.005)

    while True:
        yield milliseconds(kill)


def batcher(batch_size, buffer=None):
    import numpy
    import pyarrow
    from ray.data._internal.batcher import Batcher, ShufflingBatcher

    blocks = [pyarrow.table({name: numpy.ones(10_000) for name in "abcd"}) for _ in range(500)]

    def drain():
        size, rows = int(batch_size), 0
        subject = ShufflingBatcher(size, int(buffer)) if buffer else Batcher(size)
        for block in blocks:
            subject.add(block)
            while subject.has_batch():
                rows += len(subject.next_batch())
        subject.done_adding()
        while subject.has_any():
            rows += len(subject.next_batch())
        expect(rows, 5_000_000)

    while True:
        yield 1000 * 5_000_000 / milliseconds(drain)


def csv(path, rows):
    ray = connect()
    import ray.data

    ray.data.DataContext.get_current().enable_progress_bars = False
    folder = os.path.abspath("out")

    def with_totals(batch):
        batch["total"] = batch["price"] * batch["quantity"]
        return batch

    while True:
        shutil.rmtree(folder, ignore_errors=True)
        elapsed = milliseconds(lambda: ray.data.read_csv(path).map_batches(with_totals).write_json(folder))
        expect(sum(open(entry.path, "rb").read().count(b"\n") for entry in os.scandir(folder)), int(rows))
        yield elapsed


def job():
    import submitit

    executor = submitit.LocalExecutor("jobs")
    while True:
        yield milliseconds(lambda: expect(executor.submit(abs, -7).result(), 7))


if __name__ == "__main__":
    steps = globals()[sys.argv[1]](*sys.argv[2:])
    for _ in sys.stdin:
        print("answer", json.dumps(next(steps)), flush=True)
