"""Reading what a reply carries besides its result."""

from oracle import quietly


@quietly()
def warned(client, op, /, **args):
    """The result of a call, and the codes of its warnings."""
    reply = client.request(op, **args)
    return reply.result, [warning["code"] for warning in reply.warnings]
