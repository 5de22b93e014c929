import asyncio
import socket

from qd_middleware.http.wire import Connection, Message


def test_a_chunked_body_is_ended_when_its_end_arrives_just_before_piping():
    async def relay(near):
        _, sink = await asyncio.get_running_loop().create_connection(Connection, sock=near)
        source, message = Connection(), Message(chunked=True, chunks=[b"abc"])
        sink.begin("POST /_bulk HTTP/1.1", (), None, chunked=True)
        sink.write(source.take(message), message.complete)
        message.complete = True
        await source.pipe(message, sink)
        sink.close()

    near, far = socket.socketpair()
    with far, far.makefile("rb") as received:
        asyncio.run(relay(near))
        assert received.read().endswith(b"\r\n3\r\nabc\r\n0\r\n\r\n")
