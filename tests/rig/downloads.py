"""What a download holds, when Django's test client asked for it."""

from asgiref.sync import async_to_sync


@async_to_sync
async def downloaded(response):
    return b"".join([chunk async for chunk in response.streaming_content])
