"""Payloads and signatures in the shapes that their senders document."""

import hashlib
import hmac
import json
import uuid


def hexdigest(secret, message):
    return hmac.new(secret.encode(), message.encode(), hashlib.sha256).hexdigest()


def github(secret, event, body, delivery=None):
    return {
        "x-github-event": event,
        "x-github-delivery": delivery or str(uuid.uuid4()),
        "x-hub-signature-256": f"sha256={hexdigest(secret, body)}",
    }


def push(commits, branch="main"):
    """About 510 bytes for each commit."""
    api = "https://api.github.example/repos/acme/shop"
    bot = {"name": "build-bot", "email": "bot@shop.example", "username": "build-bot"}
    listed = [
        {
            "id": (sha := hashlib.sha1(str(number).encode()).hexdigest()),
            "tree_id": sha[::-1],
            "distinct": True,
            "message": f"Change number {number}.",
            "timestamp": "2030-01-01T09:00:00Z",
            "url": f"https://github.example/acme/shop/commit/{sha}",
            "author": bot,
            "committer": bot,
            "added": [],
            "removed": [],
            "modified": [f"src/checkout/steps/step_{number}.py"],
        }
        for number in range(commits)
    ]
    repository = {"id": 7, "name": "shop", "full_name": "acme/shop"}
    repository |= {f"part{number}_url": f"{api}/part{number}{{/id}}" for number in range(90)}
    sent = {"ref": f"refs/heads/{branch}", "repository": repository, "pusher": bot, "forced": True}
    return json.dumps(sent | {"commits": listed, "head_commit": listed[-1]}, separators=(",", ":"))


def alerts(count, **more):
    batch = [
        {
            "status": "firing",
            "labels": {"alertname": "DiskFull", "instance": f"db-{number:03}:9100", "severity": "page"},
            "annotations": {
                "summary": f"The disk of db-{number:03} is {60 + number % 40}% full",
                "description": f"At this rate db-{number:03} runs out of space within four hours. " * 3,
            },
            "startsAt": "2030-01-01T09:00:00Z",
            "endsAt": "0001-01-01T00:00:00Z",
            "generatorURL": "http://prometheus.example/graph?g0.expr=node_filesystem_avail_bytes",
            "fingerprint": f"{number:016x}",
        }
        for number in range(count)
    ]
    group = {"version": "4", "groupKey": '{}:{alertname="DiskFull"}', "truncatedAlerts": 0}
    return json.dumps({"receiver": "ops", "status": "firing", "alerts": batch, **group, **more})
