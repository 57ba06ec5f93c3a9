"""Train a small network in one process, then across two on loopback, and print both losses."""

import os
import socket
import subprocess
import sys

import jax
import numpy as np

import jaxops as jo

jax.config.update("jax_default_matmul_precision", "highest")  # so that a GPU agrees with a CPU


def loss(params, images, labels):
    x = jo.max_pool(jo.relu(jo.conv(images, params["kernel"])), 2)
    logits = jo.matmul(jo.reshape(x, (len(x), -1)), params["weights"])
    return jo.mean(jo.sparse_softmax_cross_entropy(logits, labels))


@jax.jit
def step(params, images, labels):
    value, gradients = jax.value_and_grad(loss)(params, images, labels)
    return value, jax.tree.map(lambda p, g: p - 0.2 * g, params, gradients)


def train():
    random = np.random.default_rng(0)
    images, labels = random.normal(size=(16, 8, 8, 1)), random.integers(0, 3, 16)
    params = dict(kernel=random.normal(size=(3, 3, 1, 4)) / 3, weights=np.zeros((36, 3)))
    # Each process puts only its own part of the batch on its devices.
    by_example = jax.NamedSharding(jax.make_mesh([jax.device_count()], ["batch"]), jax.P("batch"))
    batch = [
        jax.make_array_from_callback(x.shape, by_example, x.__getitem__) for x in (images, labels)
    ]
    losses = []
    for _ in range(8):
        value, params = step(params, *batch)
        losses.append(f"{float(value):.6f}")
    return " ".join(losses)


def work(address, rank):
    jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
    print(train())


def main():
    print("one process:", train())
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    on_cpus = os.environ | dict(JAX_PLATFORMS="cpu")
    commands = [[sys.executable, __file__, address, str(rank)] for rank in range(2)]
    workers = [
        subprocess.Popen(c, stdout=subprocess.PIPE, text=True, env=on_cpus) for c in commands
    ]
    try:
        outputs = [worker.communicate(timeout=200)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    if any(worker.returncode for worker in workers):
        sys.exit("a worker failed")
    print("two processes:", outputs[0].splitlines()[-1])


if __name__ == "__main__":
    work(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
