"""A LangGraph chat graph of one node. Checkpoints go to PostgreSQL if PG_URL is set, and else to SQLite."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

model = ChatOpenAI(model="scripted", base_url=os.environ["MODEL_URL"], api_key="unused", streaming=False)


async def respond(state: MessagesState) -> MessagesState:
    return {"messages": [await model.ainvoke([("system", "You are helpful."), *state["messages"]])]}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    graph = StateGraph(MessagesState).add_node(respond).add_edge(START, "respond")
    # Each imports only its own driver, for the sake of its memory and its start.
    if url := os.environ.get("PG_URL"):
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
        from psycopg.rows import dict_row
        from psycopg_pool import AsyncConnectionPool

        options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        async with AsyncConnectionPool(url, max_size=20, kwargs=options, open=False) as pool:
            saver = AsyncPostgresSaver(pool)
            await saver.setup()
            app.state.graph = graph.compile(saver)
            yield
    else:
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        async with AsyncSqliteSaver.from_conn_string("langgraph.db") as saver:
            await saver.setup()
            app.state.graph = graph.compile(saver)
            yield


app = FastAPI(lifespan=lifespan)


class Turn(BaseModel):
    thread_id: str
    message: str


@app.post("/chat")
async def chat(turn: Turn) -> dict[str, str]:
    config = {"configurable": {"thread_id": turn.thread_id}}
    state = await app.state.graph.ainvoke({"messages": [("user", turn.message)]}, config)
    return {"reply": state["messages"][-1].content}


@app.get("/readyz")
async def ready() -> str:
    return "ready"
