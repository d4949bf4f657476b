"""Stores all lasting state in Redis. No other package knows a key name or imports redis."""

from redis import RedisError as StoreError

from groningen.store.connection import Store, open_store
from groningen.store.embedded import embedded_redis

__all__ = ["Store", "StoreError", "embedded_redis", "open_store"]
