"""The stand-in GitHub as a member of the stack's network. It serves the repositories under /repositories, asks for one
bisection when two workers are ready, and prints the bot's comments whenever they change.

Usage: python -m tests.deploy.github_container REPO BASE HEAD
"""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import ThreadingHTTPServer

import requests

from demo.github.deliveries import Events
from demo.github.server import StandIn, _Handler
from demo.github.state import BOT_USER, Token

RECEIVER = "http://receiver:8080"


def start_stand_in():
    github = StandIn()
    github.secret = os.environ["XLA_BISECT_WEBHOOK_SECRET"]
    github.site.tokens[os.environ["XLA_BISECT_GITHUB_TOKEN"]] = Token(BOT_USER)
    github.site.url = os.environ["XLA_BISECT_GITHUB_URL"]
    github.site.webhook_url = f"{RECEIVER}/webhook"
    github.events = Events(github.site.shapes)
    server = ThreadingHTTPServer(("0.0.0.0", 8000), _Handler)
    server.stand_in = github
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return github


def workers_are_ready():
    with suppress(requests.RequestException):
        return 'xla_bisect_workers{state="idle"} 2.0' in requests.get(f"{RECEIVER}/metrics", timeout=10).text
    return False


def main(repo, base, head):
    subprocess.Popen(["git", "daemon", "--export-all", "--base-path=/repositories"])
    github = start_stand_in()
    pull = github.add_repo(repo).open_pull(base, head)
    while not workers_are_ready():
        time.sleep(0.3)
    status, shown = github.send(github.events.comment(pull, "/bisect")), None
    while True:
        if (comments := [comment.body for comment in pull.bot_comments]) != shown:
            print(json.dumps({"status": status, "comments": (shown := comments)}), flush=True)
        time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
