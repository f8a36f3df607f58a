#!/usr/bin/env python3
"""A bot on Python's standard library. It runs each task's `command` and heartbeats meanwhile.

    MUSTER_TOKEN=$(cat ~/.muster/token) examples/bot.py [NAME]
"""

import contextlib
import http.client
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid

URL = os.environ.get("MUSTER_URL", "http://127.0.0.1:8470")
# Taken out of the environment, so that tasks do not inherit it.
TOKEN = os.environ.pop("MUSTER_TOKEN", "") or sys.exit("Set MUSTER_TOKEN.")
LEASE_SECS = int(os.environ.get("LEASE_SECS", "30"))
# Some firewalls refuse Python's own User-Agent.
HEADERS = {"Authorization": f"Bearer {TOKEN}", "User-Agent": "muster-example-bot"}
IS_LOOPBACK = urllib.parse.urlsplit(URL).hostname in ("localhost", "127.0.0.1", "::1")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({} if IS_LOOPBACK else None))
BOT = {
    "bot": sys.argv[1] if len(sys.argv) > 1 else platform.node(),
    "pool": os.environ.get("MUSTER_POOL", "default"),
    "dimensions": {"os": platform.system(), "python": platform.python_version()},
    "session": uuid.uuid4().hex,
    "leaseSecs": LEASE_SECS,
}


class Refused(Exception):
    """The server understood the call and said no."""


def post(path: str, body: dict | bytes) -> dict:
    """Every call of a bot is safe to repeat, so an outage is simply waited out."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(f"{URL}/v1/{path}", data, HEADERS)
    while True:
        pause = "1"
        try:
            with OPENER.open(request, timeout=60) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code < 500 and error.code not in (408, 429):
                is_problem = error.headers.get_content_type() == "application/problem+json"
                raise Refused(json.load(error).get("detail") if is_problem else error) from None
            pause = error.headers.get("Retry-After", pause)
        except (OSError, http.client.HTTPException):
            pass
        # A longer pause would cost the lease.
        time.sleep(min(int(pause) if pause.isdigit() else 1, LEASE_SECS / 3))


def kill_group(process: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def heartbeat(lease: str, process: subprocess.Popen, lost: threading.Event) -> None:
    """Each heartbeat waits at the server, which answers the moment the task is to stop."""
    try:
        while process.returncode is None:
            if post(f"leases/{lease}/heartbeat", {"waitSecs": LEASE_SECS / 3})["stop"]:
                break
    except Refused:
        lost.set()
    if process.returncode is None:
        kill_group(process)


def run(task: dict) -> dict | None:
    """Returns the report for the next poll, or None if the task is no longer this bot's."""
    lease, lost = task["lease"], threading.Event()
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as output:
        try:
            command = task["payload"]["command"]
            process = subprocess.Popen(
                ["/bin/sh", "-ec", command] if isinstance(command, str) else command,
                cwd=directory, start_new_session=True, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            )
        except (OSError, LookupError, TypeError, ValueError) as error:
            return {"lease": lease, "outcome": "failed", "result": {"error": f"Cannot run it: {error!r}"}}
        threading.Thread(target=heartbeat, args=(lease, process, lost), daemon=True).start()
        try:
            exit_code = process.wait()
        finally:
            kill_group(process)
        if lost.is_set():
            return None
        output.seek(max(0, output.tell() - 1_000_000))
        with contextlib.suppress(Refused):
            post(f"leases/{lease}/output?offset=0", output.read())
    outcome = "succeeded" if exit_code == 0 else "failed"
    return {"lease": lease, "outcome": outcome, "result": {"exitCode": exit_code}}


def main() -> None:
    finished: list[dict] = []
    while True:
        reply = post("poll", {**BOT, "claimId": uuid.uuid4().hex, "finished": finished})
        finished = [report for task in reply["tasks"] if (report := run(task))]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except Refused as refusal:
        sys.exit(str(refusal))
    except KeyboardInterrupt:
        post("poll", {**BOT, "leave": True, "maxTasks": 0})
