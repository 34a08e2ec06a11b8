"""TD with the paper's network as a jitted JAX loop: lax.scan over updates, vmap over runs.

It runs in the peers' own environment (``make peers``), so it imports nothing of ours. Minibatches
are drawn inside the loop. ``rows_last`` chooses between two ways of laying one out.
"""

from collections.abc import Callable, Sequence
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


def fitting(paths: Sequence[str], updates: int, rows_last: bool) -> Callable[[], Any]:
    """A call that trains a run on each dataset file. The first call compiles."""
    rng, runs = np.random.default_rng(0), len(paths)
    layers = [
        (rng.standard_normal((runs, m, n), np.float32) / m**0.5, np.zeros((runs, n), np.float32))
        for m, n in pairwise(SIZES)
    ]
    arguments = layers, np.stack([*map(_table, paths)]), jax.random.split(jax.random.key(0), runs)
    arguments = jax.device_put(arguments)
    loop = jax.jit(jax.vmap(partial(train, updates=updates, rows_last=rows_last)))
    return lambda: jax.block_until_ready(loop(*arguments))


def _table(path: str) -> Any:
    """(n, 5) with standardised states."""
    with np.load(path) as data:
        states, rewards, next_states = data["states"], data["rewards"], data["next_states"]
    mean, spread = states.mean(axis=0), states.std(axis=0)
    columns = (states - mean) / spread, rewards, (next_states - mean) / spread
    return np.column_stack(columns).astype(np.float32)
