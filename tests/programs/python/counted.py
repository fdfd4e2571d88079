"""Makes known numbers of blocks, around the size at which Python turns to malloc."""

import os
import sys

import extension

COUNT = 20_000
HEADER = sys.getsizeof(b"")


def fill(size):
    kept = [None] * COUNT
    length = size - HEADER
    for index in indexes:
        kept[index] = b"x" * length
    return kept


def small():
    return fill(112)


def largest():
    return fill(512)


def large():
    return fill(513)


def freed():
    fill(208)


indexes = list(range(COUNT))
kept = small(), largest(), large(), freed()
extension.resize()
os._exit(0)
