"""Learners that keep adapting, and the ring on which that pays."""

from .linear import OnlineTD
from .logistic import LogisticIDBD
from .network import OnlineNetwork
from .ring import BlackAndWhite

__all__ = ["BlackAndWhite", "LogisticIDBD", "OnlineNetwork", "OnlineTD"]
