"""A SilverScript contract, compiled by the SDK, that uses each way of laying out a value."""

from kaspa.experimental import silverscript

SOURCE = """
contract Till(pubkey first_owner, int first_count, int limit) {
    struct Pair { int a; byte[4] b; }
    int count = first_count;
    pubkey owner = first_owner;
    bool open = true;
    int[2] two = int[2]{1, -2};
    entry add(int n, Pair p, Pair[] ps, string note, bool f) { require(n + count < limit); }
    entry replace(State next) { require(next.count > count); }
    entry close(sig s) { require(checkSig(s, owner)); }
}
"""
OWNER = bytes(range(32))


def till(count=7, limit=100):
    return silverscript.compile(SOURCE, [OWNER, count, limit])


def add_arguments(n=3, note="hi"):
    pairs = [{"a": 1, "b": b"abcd"}, {"a": -300, "b": b"efgh"}]
    return [n, pairs[0], pairs, note, True]
