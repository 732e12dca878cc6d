import asyncio
import os
import subprocess
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

SERVER = ["mcp", "app.cu", "--backend=cpu", "--run-proposals", "--patches=diffs"]


async def converse():
    server = StdioServerParameters(command="cuda-rewrite", args=SERVER, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        names = {tool.name for tool in (await session.list_tools()).tools}
        assert {"analyze", "propose", "validate"} <= names and "profile" not in names

        async def call(name, fails=False, **arguments):
            result = await session.call_tool(name, arguments)
            assert result.is_error == fails, result
            return result.structured_content

        assert (await call("analyze"))["findings"][0]["check"] == "cuda-bank-conflict"
        assert "error" in await call("read_source", fails=True, file="/etc/hostname")
        edit = {"summary": "An edit.", "file": "app.cu"}
        await call("propose", fails=True, **edit, old_text="host[i] = i", new_text="host[i] = 0")
        swapped = {"old_text": "= tile[threadIdx.x][threadIdx.y]", "new_text": "= tile[0][0]"}
        wrong = await call("propose", **edit, **swapped)
        assert wrong["verdict"] == "mismatch" and "patch" not in wrong, wrong

        padded = await call("propose", **edit, old_text="[kSide];", new_text="[kSide + 1];")
        assert padded["verdict"] == "match", padded
        subprocess.run(["patch", "-p1"], input=Path(padded["patch"]).read_bytes(), check=True)
        again = await call("analyze")
        assert "sources_changed" in again and not again["findings"], again


def survives_bad_lines():
    lines = 'not JSON\n[]\n{"id": 1, "method": "nothing"}\n{"id": 2, "method": "ping"}\n'
    done = subprocess.run(
        ["cuda-rewrite", *SERVER], input=lines, text=True, capture_output=True, check=True
    )
    marks = ["-32700", "-32600", "-32601", '"result":{}']
    assert all(mark in line for mark, line in zip(marks, done.stdout.splitlines(), strict=True))


asyncio.run(converse())
survives_bad_lines()
