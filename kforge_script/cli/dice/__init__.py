"""`kforge dice`: the commands of the game."""

from cyclopts import App

COMMANDS = {
    "demo": "demo:demo",
    "room": "room:room",
    "fund": "by_hand:fund",
    "settle": "by_hand:settle",
    "reclaim": "by_hand:reclaim",
    "house": "house:house",
    "status": "status:status",
    "drain": "status:drain",
    "recover": "house:recover",
    "play": "player:play",
    "channel": "channel:channel",
    "watch": "channel:watch",
    "claim": "player:claim",
    "verify": "verify:verify",
    "probe": "probe:probe",
}

app = App(name="dice", help="Provably fair dice: run a table, play at one, or verify a bet.")
for _order, (_name, _target) in enumerate(COMMANDS.items()):
    app.command(f"{__name__}.{_target}", name=_name, sort_key=_order)
