"""A forked child has its own connections and names, and leaves its parent's alone."""

import subprocess
import sys
import textwrap

from harness import PATIENCE_S, ROOT, names, wait_until

# Each test forks an interpreter of its own, since a fork of pytest would inherit its threads.
PRELUDE = """
import contextlib, multiprocessing, os, sys, threading, time
import numpy as np
import arrayd

client, endpoint = arrayd.connect(sys.argv[1], timeout=60), sys.argv[2]

def in_children(work, count=1):
    # They end as programs do, by running their exit handlers.
    children = []
    for number in range(count):
        children.append(os.fork())
        if children[-1] == 0:
            work(number)
            sys.exit()
    work(count)
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * count

def settles(count):
    for _ in range(6000):
        if len(client.list()) == count:
            return True
        time.sleep(0.005)
"""


def run(server, script):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script), server.url, server.endpoint],
        cwd=ROOT / "clients/python",
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode == 0, done.stderr
    assert wait_until(lambda: names(server.client) == [])


def test_processes_get_their_own_results(server):
    run(
        server,
        """
        arrayd._pieces.PIECE_BYTES = 1000
        stream, x, parent = arrayd.Stream(endpoint), client.asarray(np.arange(500)), os.getpid()
        assert stream.call("sum", x=x) == np.asarray(x).sum()
        unfinished = stream.map({"op": "copy", "x": i} for i in range(3))
        next(unfinished)

        def work(number):
            for i in range(10):
                own = 100 * number + i
                assert (x + own).tolist() == list(range(own, own + 500))
                assert client.call("add", a=own, b=1) == stream.call("add", a=1, b=own) == own + 1
                assert client.submit("negative", x=own).wait() == -own
            try:
                assert list(unfinished) == [1, 2] and os.getpid() == parent
            except RuntimeError as error:
                assert "fork" in str(error) and os.getpid() != parent

        in_children(work, 4)
        assert settles(1)
        """,
    )


def test_a_child_leaves_what_is_its_parents(server):
    run(
        server,
        """
        arrays, job, parent = [client.asarray([1, 2])], client.submit("sum", x=[1, 2]), os.getpid()
        with client, arrayd.join([client], devices=[0]) as group, client.program():
            arrays.append(arrays[0] + 1)
            if (child := os.fork()) == 0:
                assert (arrays[1].tolist(), job.wait()) == ([2, 3], 3)
                assert group.call("all_reduce", x=[[5]])[0] == 5
                arrays.clear()
                assert settles(1)
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
            assert ([x.tolist() for x in arrays], job.wait()) == ([[1, 2], [2, 3]], 3)
            assert group.call("all_reduce", x=[[6]])[0] == 6
        """,
    )


def test_a_child_renews_and_frees_its_own_while_the_parents_threads_are_busy(server):
    run(
        server,
        """
        client = arrayd.connect(sys.argv[1], timeout=60, ttl=2)
        lasting = arrayd.connect(sys.argv[1], timeout=60, ttl=3600)
        x, kept, stop = client.asarray([1]), [], threading.Event()

        def churn():
            while not stop.is_set():
                assert (x + 1).tolist() == [2]

        def work():
            kept.extend([x + 2, lasting.asarray([3])])
            name = kept[0]._handle.name
            first = client.info(name)["expires_at"]
            while client.info(name)["expires_at"] == first:
                time.sleep(0.02)

        (thread := threading.Thread(target=churn)).start()
        children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
        for child in children:
            child.start()
        stop.set()
        thread.join()
        for child in children:
            child.join()
            assert child.exitcode == 0
        assert settles(1) and x.tolist() == [1]
        """,
    )
