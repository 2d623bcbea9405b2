"""Print Sluice's public events, one line each, and carry on from there next time."""

import argparse
import asyncio
import contextlib
import json
import os
import sys
from typing import TypedDict

import nats
from nats.js.api import ConsumerConfig

STREAM = "SLUICE_EVENTS"


class Rollout(TypedDict):
    namespace: str
    name: str
    uid: str


class Data(TypedDict):
    """The fields used here; docs/schemas has them all."""

    cluster: str
    rollout: Rollout
    sequence: int
    gap: int
    cause: str
    message: str


class Event(TypedDict):
    type: str
    data: Data


def handle(event: Event) -> None:
    """Do your own work here."""
    data = event["data"]
    rollout = f"{data['cluster']}/{data['rollout']['namespace']}/{data['rollout']['name']}"
    if data["gap"]:
        print(f"{rollout}: {data['gap']} events were lost", flush=True)
    kind = event["type"].rpartition(".")[2]
    print(f"{rollout} #{data['sequence']} {kind} ({data['cause']}): {data['message']}", flush=True)


async def follow(servers: list[str], user: str | None, durable: str, subject: str) -> None:
    connection = await nats.connect(
        servers,
        user=user,
        password=os.environ.get("NATS_PASSWORD"),
        # One of the chart's readers may hear answers only under its own name.
        inbox_prefix=f"_INBOX.{user}" if user else "_INBOX",
        max_reconnect_attempts=-1,
    )
    async with connection:
        # With one event in flight, a redelivery cannot be overtaken by a later event.
        subscription = await connection.jetstream().pull_subscribe(
            subject, durable, STREAM, ConsumerConfig(max_ack_pending=1)
        )
        handled: dict[str, int] = {}
        while True:
            try:
                [message] = await subscription.fetch(1)
            except TimeoutError:
                continue
            event: Event = json.loads(message.data)
            uid, sequence = event["data"]["rollout"]["uid"], event["data"]["sequence"]
            # Delivery is at least once. Store this beside your results to skip repeats for good.
            if sequence > handled.get(uid, 0):
                handle(event)
                handled[uid] = sequence
            await message.ack()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nats-url", default="nats://127.0.0.1:4222", help="separated by commas")
    parser.add_argument("--user", help="its password is in NATS_PASSWORD; also the default --durable")
    parser.add_argument("--durable", help="a new name replays all that is kept")
    parser.add_argument("--subject", default="sluice.events.v1.>", help="fixed at a name's first use")
    arguments = parser.parse_args()
    durable = arguments.durable or arguments.user or "example"
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(follow(arguments.nats_url.split(","), arguments.user, durable, arguments.subject))
    except nats.js.errors.NotFoundError:
        sys.exit(f"There is no stream {STREAM} yet; start sluice-orchestrator first.")


if __name__ == "__main__":
    main()
