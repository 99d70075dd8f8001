"""A page's socket, as a browser opens it."""

import asyncio

from websockets.asyncio.client import connect


def socket_of(person, path):
    cookie = {"Cookie": f"{person.cookie_name}={person.cookie}"}
    url = person.site.replace("http", "ws", 1) + path
    return connect(url, additional_headers=cookie, origin=person.site)


async def close_code(socket):
    async with asyncio.timeout(30):
        await socket.wait_closed()
    return socket.close_code
