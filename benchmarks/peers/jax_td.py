"""Time TD with the paper's network as a jitted JAX loop: lax.scan over updates, vmap over runs.

Run it in an environment that has jax and optax, under ``taskset -c 0`` to compare it with our
trainer on one core. It prints one JSON object. It draws minibatches inside the timed region,
reports compilation apart, and keeps the faster of two ways of laying a minibatch out.
"""

import argparse
import json
import time
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

SIZES = (2, 20, 20, 20, 2, 30, 30, 1)
LINEAR_LAYERS = (3, 6)
BATCH_SIZE = 32
GAMMA = 0.99
OPTIMIZER = optax.adam(1e-3)


def value(layers: Any, states: Any, rows_last: bool) -> Any:
    """(batch,) values of (batch, 2) states."""
    hidden = states.T if rows_last else states
    for index, (weight, bias) in enumerate(layers):
        hidden = weight.T @ hidden + bias[:, None] if rows_last else hidden @ weight + bias
        if index not in LINEAR_LAYERS:
            hidden = jnp.tanh(hidden)
    return hidden.reshape(-1)


def train(layers: Any, table: Any, key: Any, *, updates: int, rows_last: bool) -> Any:
    """One run. A row of ``table`` is a state, a reward and a next state."""

    def loss(layers: Any, batch: Any) -> Any:
        target = batch[:, 2] + GAMMA * value(layers, batch[:, 3:], rows_last)
        error = jax.lax.stop_gradient(target) - value(layers, batch[:, :2], rows_last)
        return jnp.mean(error**2)

    def step(carry: Any, batch: Any) -> Any:
        layers, state = carry
        changes, state = OPTIMIZER.update(jax.grad(loss)(layers, batch), state)
        return (optax.apply_updates(layers, changes), state), None

    batches = table[jax.random.randint(key, (updates, BATCH_SIZE), 0, len(table))]
    return jax.lax.scan(step, (layers, OPTIMIZER.init(layers)), batches)[0][0]


def measure(runs: int, updates: int, rows: int) -> dict[str, float]:
    """Microseconds per update and run, as the best of three, and seconds to compile."""
    rng = np.random.default_rng(0)

    def uniform(*shape: int) -> Any:
        return jnp.asarray(2 * rng.random((runs, *shape), dtype=np.float32) - 1)

    layers = [(uniform(m, n) / m**0.5, uniform(n) / m**0.5) for m, n in pairwise(SIZES)]
    arguments = layers, uniform(rows, 5), jax.random.split(jax.random.key(0), runs)
    timings = []
    for rows_last in (False, True):
        started = time.perf_counter()
        stacked = jax.jit(jax.vmap(partial(train, updates=updates, rows_last=rows_last)))
        loop = stacked.lower(*arguments).compile()
        compile_seconds = time.perf_counter() - started
        for _ in range(3):
            started = time.perf_counter()
            jax.block_until_ready(loop(*arguments))
            timings.append((time.perf_counter() - started, compile_seconds))
    seconds, compile_seconds = min(timings)
    return {
        f"jax_{runs}_us": 1e6 * seconds / (runs * updates),
        "jax_compile_seconds": compile_seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--updates", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=200_000)
    print(json.dumps(measure(**vars(parser.parse_args()))))
