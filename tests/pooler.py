"""A PgBouncer in transaction mode, on loopback, in front of the tests' server."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

PROGRAM = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")

# The server's sessions take turns, so that a client seldom gets the same one twice.
_SETTINGS = """
[databases]
* = host={server.hostname} port={server_port} auth_user={server.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {folder}/users
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
"""


def at_port(url, port):
    """The same address at another port of this machine."""
    address = urlsplit(url)
    return address._replace(netloc=f"{address.netloc.rpartition('@')[0]}@127.0.0.1:{port}").geturl()


@contextmanager
def pgbouncer(url):
    """Yields its port."""
    server = urlsplit(url)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with TemporaryDirectory() as folder:
        Path(folder, "users").write_text(f'"{server.username}" "{server.password or ""}"\n')
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(_SETTINGS.format(server=server, server_port=server.port or 5432, port=port, folder=folder))
        command = [PROGRAM, "--quiet", settings]
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(folder, "nobody")
            command += ["--user", "nobody"]
        with subprocess.Popen(command) as process:
            try:
                while not _listens(port):
                    assert process.poll() is None, "PgBouncer didn't start."
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
