"""The control protocol, spoken directly."""

import itertools
import json
import os
import socket

from .process import patience

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602


class Reply:
    """One line from the daemon. `fds` stay open until the connection is closed."""

    def __init__(self, message, fds):
        self.message, self.fds = message, fds

    def __repr__(self):
        return f"Reply({self.message}, fds={self.fds})"

    @property
    def result(self):
        assert "result" in self.message, self
        return self.message["result"]

    @property
    def error(self):
        assert "error" in self.message, self
        return self.message["error"]

    @property
    def kind(self):
        return self.error["data"]["kind"]

    def fd(self, name):
        return self.fds[self.result[name]]


class Connection:
    """A socket that a live process of the user's has connected, so that the kernel names it as the peer."""

    def __init__(self, user):
        self.user, self.received_fds, self.notifications, self.ids = user, [], [], itertools.count(1)
        self.socket = socket.socket(socket.AF_UNIX)
        self.peer = user.spawn_host("cat", preexec_fn=lambda: self.socket.connect(str(user.daemon.socket)))
        self.socket.settimeout(patience())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()
        self.peer.discard()
        while self.received_fds:
            os.close(self.received_fds.pop())

    def send(self, message, fds=()):
        """Sends bytes as they are, and anything else as a line of JSON."""
        data = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
        sent = socket.send_fds(self.socket, [data], list(fds)) if fds else 0
        if sent < len(data):
            self.socket.sendall(data[sent:])

    def receive(self):
        """The next line as a Reply, or None once the daemon has hung up."""
        line, fds = b"", []
        while not line.endswith(b"\n"):
            try:
                ahead = self.socket.recv(65536, socket.MSG_PEEK)
            except ConnectionResetError:
                return None
            if not ahead:
                return None
            data, more, _, _ = socket.recv_fds(self.socket, ahead.find(b"\n") + 1 or len(ahead), 64)
            line += data
            fds += more
        self.received_fds += fds
        return Reply(json.loads(line), fds)

    def request(self, method, params=None, fds=()):
        """Sends a request without waiting for its reply, and returns its id."""
        message = {"jsonrpc": "2.0", "id": next(self.ids), "method": method}
        self.send(message if params is None else {**message, "params": params}, fds)
        return message["id"]

    def call(self, method, params=None, fds=()):
        """Notifications that come before the reply are kept in `notifications`."""
        number = self.request(method, params, fds)
        while (reply := self.receive()) and "method" in reply.message:
            self.notifications.append(reply.message)
        assert reply and reply.message["id"] == number, reply
        return reply

    def run(self, argv, fds=(), **params):
        """session.run, by default in the user's workspace and with their environment."""
        defaults = {"argv": argv, "cwd": str(self.user.workspace), "env": self.user.env}
        return self.call("session.run", {**defaults, **params}, fds)

    def wait(self, started):
        """The outcome of the session that the reply `started` names."""
        return self.call("session.wait", {"session": started.result["session"]}).result
