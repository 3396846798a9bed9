"""A function of two tensors, applied to each pair of elements that broadcasting makes."""

from .layout import broadcast, same_type


def arithmetic(function, a, b):
    same_type(a, b)
    shape, flat = broadcast(a, b)
    return function(*flat).reshape(shape)
