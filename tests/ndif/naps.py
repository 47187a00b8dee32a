"""Calls that take a known time on a server."""

import time

import nnsight
import torch

from steering.calls import Call

nnsight.register(__name__)


def nap(model, engine, number, seconds):
    for _ in range(10):  # in parts, because a server cannot interrupt a sleep
        time.sleep(seconds / 10)
    return {"number": torch.tensor(number)}


def naps(count, seconds):
    return [Call(nap, {"number": number, "seconds": seconds}, 1) for number in range(count)]


def numbers(results):
    return [result["number"].item() for _, result in sorted(results, key=lambda pair: pair[0])]
