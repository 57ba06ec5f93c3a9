"""Recover a scrambled image by gradient descent through the five core ops."""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxops as jo
from jaxops.cli import images

STEPS = 60
LIGHT = (1.0, 0.5)  # at the left and the right edge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "image",
        nargs="?",
        type=Path,
        metavar="IMAGE.npy",
        help="[height, width] or [height, width, channels]; by default a built-in image",
    )


def scramble(image: Array, light: Array, destinations: Array) -> Array:
    """Send each row to its destination, mirror, put channels first and fade from left to right."""
    shuffled = jo.gather(image, jo.invert_permutation(destinations))
    planes = jo.rollaxis(jo.reverse(shuffled, axis=1), axis=2)
    return planes * jo.linspace(light[0], light[1], jo.size_at(planes, -1))


def loss(guess: Array, light: Array, destinations: Array, seen: Array) -> Array:
    return jnp.sum((scramble(guess, light, destinations) - seen) ** 2) / 2


@jax.jit
def step(guess: Array, light: Array, destinations: Array, seen: Array) -> tuple[Array, Array]:
    value, gradient = jax.value_and_grad(loss)(guess, light, destinations, seen)
    return guess - gradient, value


def gradient_error(guess: Array, light: Array, destinations: Array, seen: Array) -> float:
    """Compare the gradient with a central difference, in float64 and in a random direction."""
    random, epsilon = np.random.default_rng(1), 1e-5
    point = [np.asarray(x, np.float64) for x in (guess, light)]
    # Positive directions, so that the slope is not a small difference of large terms.
    direction = [random.uniform(size=x.shape) for x in point]
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(loss, (0, 1)))(*point, destinations, seen)
        ahead, behind = (
            jax.jit(loss)(
                *(x + h * d for x, d in zip(point, direction, strict=True)), destinations, seen
            )
            for h in (epsilon, -epsilon)
        )
    slope = sum(np.vdot(g, d) for g, d in zip(gradient, direction, strict=True))
    return float(abs((float(ahead) - float(behind)) / (2 * epsilon) / slope - 1))


def run(options: argparse.Namespace) -> int:
    image = images.load(options.image) if options.image else images.rings()
    destinations = jnp.asarray(np.random.default_rng(0).permutation(len(image)))
    light = jnp.array(LIGHT)
    seen = scramble(jnp.asarray(image), light, destinations)
    device = jax.devices()[0]
    print(f"device: {device.platform} ({device.device_kind}), JAX {jax.__version__}")
    print(f"image: {options.image or 'built in'}, {' x '.join(map(str, image.shape))}")

    guess = white = jnp.ones(image.shape)
    for number in range(STEPS + 1):
        guess, value = step(guess, light, destinations, seen)
        if number % 10 == 0:
            print(f"step {number:2}  loss {value:.3e}")

    print(f"\n{'scrambled':34}recovered")
    before = images.sketch(np.asarray(seen).transpose(1, 2, 0))
    after = images.sketch(np.asarray(guess))
    print("\n".join(f"{left}  {right}" for left, right in zip(before, after, strict=True)))
    pixel_error = float(abs(guess - image).max())
    error = gradient_error(2 * white, light, destinations, seen)
    passed = error < 1e-6
    print(f"\nlargest pixel error: {pixel_error:.1e}")
    print(
        f"gradient check: {'passed' if passed else 'FAILED'},"
        f" relative error {error:.1e} against finite differences"
    )
    return 0 if passed else 1
