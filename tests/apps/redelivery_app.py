"""A redis-py worker that knows nothing of group-policy, and dies on some jobs.

The server has: group-policy policy:* * redeliver-after 300ms max-deliveries 3
"""
import os
import signal
import subprocess
import sys

import redis

PORT = sys.argv[1]
client = redis.Redis(port=int(PORT), host="127.0.0.1", decode_responses=True, socket_timeout=30)


def work(name):
    while reply := client.xreadgroup("crew", name, {"policy:jobs": ">"}, count=1, block=2000):
        [[_, [(job_id, job)]]] = reply
        tries = client.hincrby("tries", job["name"])
        if job["name"] == "poison" or (job["name"] == "unlucky" and tries == 1):
            os.kill(os.getpid(), signal.SIGKILL)
        client.xack("policy:jobs", "crew", job_id)


def main():
    client.xgroup_create("policy:jobs", "crew", mkstream=True)
    ids = {name: client.xadd("policy:jobs", {"name": name}) for name in ("unlucky", "poison", "plain")}
    deaths = 0
    while status := subprocess.call([sys.executable, __file__, PORT, f"worker-{deaths}"]):
        deaths += 1
        assert status == -signal.SIGKILL and deaths <= 4, (status, deaths)

    assert client.hgetall("tries") == {"unlucky": "2", "poison": "3", "plain": "1"}
    assert client.xpending("policy:jobs", "crew")["pending"] == 0
    [(_, letter)] = client.xrange("policy:jobs:dead")
    assert (letter["name"], letter["dead-letter-id"]) == ("poison", ids["poison"]), letter


work(sys.argv[2]) if sys.argv[2:] else main()
