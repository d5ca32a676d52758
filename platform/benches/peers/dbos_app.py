"""Each POST runs one DBOS workflow of five trivial steps to its end."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import to_thread
from dbos import DBOS
from fastapi import FastAPI

DBOS(config={"name": "bench", "system_database_url": os.environ["PG_URL"], "enable_otlp": False, "log_level": "WARNING"})


@DBOS.step()
def step(count: int) -> int:
    return count + 1


@DBOS.workflow()
def five_steps() -> int:
    count = 0
    for _ in range(5):
        count = step(count)
    return count


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    # FastAPI's default, 40, would keep some of the 64 callers waiting.
    to_thread.current_default_thread_limiter().total_tokens = 256
    DBOS.launch()
    yield


app = FastAPI(lifespan=lifespan)


@app.post("/v1/workflows/five-steps/runs")
def run() -> str:
    return f"{five_steps()} steps done"


@app.get("/readyz")
async def ready() -> str:
    return "ready"
