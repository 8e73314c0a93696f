"""fakeredis and the real Lua scripts, with no wire between and each script compiled once, for speed."""

import asyncio
import hashlib
import pickle
from collections import defaultdict
from functools import cache
from importlib.resources import files

import redis
from fakeredis import FakeServer
from fakeredis._helpers import SimpleError
from fakeredis._socket._fakesocket import FakeSocket
from fakeredis.commands_mixins import scripting_mixin
from redis.asyncio import ConnectionPool, Redis
from redis.commands import AsyncCoreCommands

_POOL = ConnectionPool(protocol=2)  # Never connects.
_encode = _POOL.get_encoder().encode
# A third of the scripts' calls set an hour's lifetime, and no schedule lasts that long.
_WITHOUT_EXPIRY = """
local call = redis.call
redis.call = function(command, ...) return command == 'EXPIRE' and 1 or call(command, ...) end
"""


class _Socket(FakeSocket):
    def __init__(self):
        super().__init__(FakeServer(), 0, client_class=redis.Redis)
        self.script_names, self._compiled = {}, {}
        self.lua = self._get_server_runtime(self._server)
        self._server._lua_current_socket[0] = self
        self.lua.execute(_WITHOUT_EXPIRY)
        self._db.wake_all = lambda: None  # Blocked readers wait in `MemoryRedis`.

    def compile(self, source):
        sha = hashlib.sha1(source).hexdigest()
        if sha not in self.script_names:
            scripts = (files("worker.stream") / "lua").iterdir()
            name = next((file.name for file in scripts if source.endswith(file.read_bytes())), "script")
            self.script_names[sha], self._compiled[sha.encode()] = name, self.lua.compile(source)

    def run_script(self, sha, key_count, *values):
        keys, args = values[: int(key_count)], values[int(key_count) :]
        self._server._lua_set_keys_argv(self.lua.table_from(keys), self.lua.table_from(args))
        try:
            return self._convert_lua_result(self._compiled[sha](), nested=False)
        except SimpleError as error:
            return error

    def _lua_redis_call(self, lua, _globals, command, *args):
        """As fakeredis's, without its search for stray globals on each call."""
        if command == b"HGET":  # A third of all calls.
            item = self._db.get(args[0])
            return item.value.get(args[1], False) if item else False
        name = command.decode().lower()
        args = [arg if type(arg) is bytes else scripting_mixin._convert_redis_arg(arg) for arg in args]
        if name in scripting_mixin.COMMANDS_WITH_SUB:
            name += " " + args.pop(0).decode().lower()
        result = self._run_command(*self._name_to_func(name), args, True)
        if isinstance(result, SimpleError):
            raise result
        if name == "xadd":
            self.on_entry(args[0])
        return self._convert_redis_result(lua, result)

    def _lua_redis_pcall(self, lua, *args):
        """fakeredis gives the error as a Python object, where Redis gives a string."""
        if self.full and args[1] == b"HSET":  # Scripts try this first, and then know how to go on.
            return lua.table_from({b"err": b"OOM"})
        try:
            return self._lua_redis_call(lua, *args)
        except SimpleError as error:
            return lua.table_from({b"err": error.value.encode()})

    def _keyspace_notifications(self, *_):
        """Nothing subscribes."""

    _subkey_notifications = _keyspace_notifications


_socket = cache(_Socket)


class MemoryRedis:
    def __init__(self, chance):
        self.socket = _socket()
        self.socket.on_entry, self.socket.full = self._wake_a_reader, False
        self._chance = chance
        self._readers = defaultdict(list)
        self.flush()

    def call(self, command, *args):
        socket, args = self.socket, [arg if type(arg) is bytes else _encode(arg) for arg in args]
        if command == "EVALSHA":
            reply = socket.run_script(*args)
        else:
            reply = socket._run_command(*socket._name_to_func(command.lower()), args, False)
        if isinstance(reply, SimpleError):
            raise redis.ResponseError(reply.value)
        return socket._decode_result(reply)

    def flush(self):
        self.restore(pickle.dumps({}))

    def save(self):
        return pickle.dumps(self.socket._db._dict)

    def restore(self, saved):
        self.socket._db._dict = pickle.loads(saved)

    async def entry_added(self, stream, seconds):
        """False if none came in time."""
        loop, readers = asyncio.get_running_loop(), self._readers[_encode(stream)]
        reader = loop.create_future()
        readers.append(reader)
        timer = loop.call_later(seconds, lambda: reader.done() or reader.set_result(False))
        try:
            return await reader
        finally:
            timer.cancel()
            readers.remove(reader)

    def _wake_a_reader(self, stream):
        if waiting := [reader for reader in self._readers[stream] if not reader.done()]:
            self._chance.choice(waiting).set_result(True)


class _Pipeline(AsyncCoreCommands):
    """Its commands are carried one by one, so anything can happen between two."""

    def __init__(self, client):
        self._client, self._commands = client, []
        self.connection_pool = _POOL

    def execute_command(self, *args, **options):
        self._commands.append((args, options))

    async def execute(self, raise_on_error):
        replies = []
        for args, options in self._commands:
            try:
                # Behind an empty read a script has nothing to do, and most reads are empty.
                replies.append(await self._client.execute_command(*args, **options) if all(replies) else None)
            except redis.ResponseError as error:
                replies.append(error)
        return replies


class RedisClient(Redis):
    """redis-py's commands and reply parsing, carried over a process's link."""

    def __init__(self, server, link):
        super().__init__(connection_pool=_POOL)
        self._server, self._link = server, link

    def pipeline(self, transaction):
        return _Pipeline(self)

    def register_script(self, script):
        self._server.socket.compile(script)
        return super().register_script(script)

    async def execute_command(self, command, *args, **options):
        what = self._server.socket.script_names[args[0]] if command == "EVALSHA" else command

        async def serve():
            if b"BLOCK" not in args:
                return self._server.call(command, *args)
            at = args.index(b"BLOCK")
            at_once, seconds = args[:at] + args[at + 2 :], int(args[at + 1]) / 1000
            while not (entries := self._server.call(command, *at_once)):
                if not await self._server.entry_added(args[-2], seconds):
                    break
            return entries

        reply = await self._link.carry(what, serve, redis.ConnectionError("connection lost"))
        options.pop("keys", None)
        parse = self.response_callbacks.get(command)
        return parse(reply, **options) if parse else reply
