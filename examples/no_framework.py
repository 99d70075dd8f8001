"""Review and run code with no agent framework. Needs MAYRUN_URL and MAYRUN_TOKEN."""

import asyncio

from mayrun import Console

CODE = """
import pandas as pd

squares = pd.DataFrame({"n": range(1, 6)}).assign(square=lambda table: table.n**2)
squares.to_csv("squares.csv", index=False)
print("sum of squares:", squares.square.sum())
"""


async def main() -> None:
    async with Console.from_env().session("Squares") as session:
        result = await session.run(CODE)
    print(result.status, result.url)
    print(result.output)
    if table := result.files.get("squares.csv"):
        print((await table.read()).decode())


asyncio.run(main())
